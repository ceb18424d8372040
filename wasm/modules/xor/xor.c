// A module in C, with no library: it XORs the first 16 bytes of each packet
// with the setting key=. It shows the ABI, and is not much of a disguise.
//
//   clang --target=wasm32 -O2 -nostdlib -Wl,--no-entry -o xor.wasm xor.c

#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(#name))) name
#define IMPORT(name) __attribute__((import_module("wgmux"), import_name(#name))) name

enum { FORWARD = 2, HEADER = 16 };

static struct {
	struct { uint8_t *bytes; uint32_t length; } inputs[128];
	struct { uint32_t address, length, kind; } outputs[512];
	uint8_t reserved[1024];
	uint8_t data[128 * 1024];
} buffer;

static uint8_t key[HEADER];

void IMPORT(fail)(const char *reason, uint32_t length);

int32_t EXPORT(wgmux_abi)(void) { return 1; }

void *EXPORT(wgmux_buffer)(void) { return &buffer; }

// The inputs are the settings: a name, its value, the next name, and so on.
int32_t EXPORT(wgmux_configure)(uint32_t role, uint32_t count) {
	(void)role;
	const uint8_t *name = buffer.inputs[0].bytes, *value = buffer.inputs[1].bytes;
	uint32_t length = buffer.inputs[1].length;
	if (count != 2 || buffer.inputs[0].length != 3 || name[0] != 'k' || name[1] != 'e' || name[2] != 'y' ||
	    length == 0 || length > HEADER) {
		static const char reason[] = "the only setting is key=, of 1 to 16 bytes";
		fail(reason, sizeof reason - 1);
		return 0;
	}
	for (uint32_t i = 0; i < HEADER; i++)
		key[i] = value[i % length];
	return 0; // the overhead
}

// Only the header of each packet need be copied here and back.
uint32_t EXPORT(wgmux_window)(void) { return HEADER; }

uint32_t EXPORT(wgmux_encode)(uint32_t flow, uint32_t count) {
	(void)flow;
	// Each input has a whole window, even if it is shorter.
	for (uint32_t i = 0; i < count; i++)
		for (uint32_t j = 0; j < HEADER; j++)
			buffer.inputs[i].bytes[j] ^= key[j];
	// One output forwards all inputs, from the first.
	buffer.outputs[0].kind = FORWARD;
	buffer.outputs[0].address = 0;
	buffer.outputs[0].length = count;
	return 1;
}

uint32_t EXPORT(wgmux_decode)(uint32_t flow, uint32_t count) { return wgmux_encode(flow, count); }
