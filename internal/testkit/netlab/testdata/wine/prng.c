// Go's runtime needs ProcessPrng from bcryptprimitives.dll, which Wine 8 lacks.

typedef unsigned char byte;

// This is RtlGenRandom, under the name that advapi32.dll exports.
__declspec(dllimport) byte SystemFunction036(byte *out, unsigned long count);

__declspec(dllexport) int ProcessPrng(byte *out, unsigned long long count) {
	while (count > 0) {
		unsigned long part = count < 1 << 20 ? (unsigned long)count : 1 << 20;
		if (!SystemFunction036(out, part)) {
			return 0;
		}
		out += part;
		count -= part;
	}
	return 1;
}
