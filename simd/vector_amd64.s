//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// In every kernel, BX is the mask, SI the next slice header, AX the count of
// packets done and CX their total.

// NEXT loads a packet's address into DI and its length into DX, and leaves the
// loop if it is too short.
#define NEXT \
	MOVQ 0(SI), DI          \
	MOVQ 8(SI), DX          \
	CMPQ DX, $const_minSize \
	JB   done

#define REPEAT \
	ADDQ $24, SI \
	INCQ AX      \
	CMPQ AX, CX  \
	JB   loop

#define START \
	XORL  AX, AX \
	TESTQ CX, CX \
	JZ    done   \
	PCALIGN $64

// func encodeV1(m *V1, packets [][]byte, noise []byte) int
TEXT ·encodeV1(SB), NOSPLIT, $0-64
	MOVQ    m+0(FP), BX
	MOVQ    packets_base+8(FP), SI
	MOVQ    packets_len+16(FP), CX
	MOVQ    noise_base+32(FP), R8
	VMOVDQU V1_mask(BX), Y0
	START

loop:
	NEXT
	CMPL    (DI), $const_dataType
	JNE     done
	VPXOR   (DI), Y0, Y1
	VMOVDQU Y1, (DI)
	MOVBLZX (R8)(AX*1), DX
	ORL     $(const_v1Marker>>8), DX
	MOVB    DX, 1(DI)
	REPEAT

done:
	VZEROUPPER
	MOVQ AX, ret+56(FP)
	RET

// func decodeV1(m *V1, packets [][]byte) int
TEXT ·decodeV1(SB), NOSPLIT, $0-40
	MOVQ    m+0(FP), BX
	MOVQ    packets_base+8(FP), SI
	MOVQ    packets_len+16(FP), CX
	MOVL    V1_first(BX), R8
	VMOVDQU V1_mask(BX), Y0
	MOVL    $const_v1Byte1, DX
	VMOVD   DX, X2
	START

loop:
	NEXT
	MOVL    (DI), DX
	ANDL    $const_v1Fixed, DX
	CMPL    DX, R8
	JNE     done
	VPANDN  (DI), Y2, Y1
	VPXOR   Y0, Y1, Y1
	VMOVDQU Y1, (DI)
	REPEAT

done:
	VZEROUPPER
	MOVQ AX, ret+32(FP)
	RET

// LOAD_V2 is NEXT for the packet that is n places on, but leaves in DX an
// eighth of the offset of its mask, since no address scales by 16.
#define LOAD_V2(n, stop) \
	MOVQ (24*n)(SI), DI     \
	MOVQ (24*n+8)(SI), DX   \
	CMPQ DX, $const_minSize \
	JB   stop               \
	ADDL DX, DX             \
	ANDL $(2*0xff), DX

#define ENCODE_V2(n, stop) \
	LOAD_V2(n, stop)                   \
	CMPL    (DI), $const_dataType      \
	JNE     stop                       \
	VMOVDQU (DI), X0                   \
	VPXOR   V2_masks(BX)(DX*8), X0, X0 \
	VMOVDQU X0, (DI)

#define DECODE_V2(n, stop) \
	LOAD_V2(n, stop)                   \
	VMOVDQU (DI), X0                   \
	VPXOR   V2_masks(BX)(DX*8), X0, X0 \
	VMOVD   X0, DX                     \
	CMPL    DX, $const_dataType        \
	JNE     stop                       \
	VMOVDQU X0, (DI)

// BY_FOURS runs STEP on every packet. The work is so slight that the loop
// itself would be a quarter of it.
#define BY_FOURS(STEP) \
	XORL AX, AX      \
	MOVQ CX, R9      \
	ANDQ $~3, R9     \
	JZ   tail        \
	PCALIGN $64      \
fours:               \
	STEP(0, done)    \
	STEP(1, done1)   \
	STEP(2, done2)   \
	STEP(3, done3)   \
	ADDQ $(4*24), SI \
	ADDQ $4, AX      \
	CMPQ AX, R9      \
	JB   fours       \
tail:                \
	CMPQ AX, CX      \
	JAE  done        \
loop:                \
	STEP(0, done)    \
	REPEAT           \
	JMP  done        \
done3:               \
	INCQ AX          \
done2:               \
	INCQ AX          \
done1:               \
	INCQ AX          \
done:

// func encodeV2(m *V2, packets [][]byte) int
TEXT ·encodeV2(SB), NOSPLIT, $0-40
	MOVQ m+0(FP), BX
	MOVQ packets_base+8(FP), SI
	MOVQ packets_len+16(FP), CX
	BY_FOURS(ENCODE_V2)
	MOVQ AX, ret+32(FP)
	RET

// func decodeV2(m *V2, packets [][]byte) int
TEXT ·decodeV2(SB), NOSPLIT, $0-40
	MOVQ m+0(FP), BX
	MOVQ packets_base+8(FP), SI
	MOVQ packets_len+16(FP), CX
	BY_FOURS(DECODE_V2)
	MOVQ AX, ret+32(FP)
	RET
