//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// In every kernel, R0 is the mask, R1 the next slice header, R2 the total of
// packets and R3 the count of those done.

#define START \
	MOVD ZR, R3 \
	CBZ  R2, done

// NEXT loads a packet's address into R4 and its length into R5, and leaves the
// loop if it is too short.
#define NEXT \
	LDP.P 24(R1), (R4, R5)   \
	CMP   $const_minSize, R5 \
	BLO   done

#define REQUIRE_DATA(word) \
	CMPW $const_dataType, word \
	BNE  done

#define REPEAT \
	ADD $1, R3 \
	CMP R2, R3 \
	BLO loop

// MASK_V2 leaves the packet's header, XORed with the mask for its length, in V0.
#define MASK_V2 \
	AND   $0xff, R5            \
	ADD   R5<<4, R0, R5        \
	FMOVQ V2_masks(R5), F1     \
	FMOVQ (R4), F0             \
	VEOR  V1.B16, V0.B16, V0.B16

// func encodeV1(m *V1, packets [][]byte, noise []byte) int
TEXT ·encodeV1(SB), NOSPLIT, $0-64
	MOVD  m+0(FP), R0
	MOVD  packets_base+8(FP), R1
	MOVD  packets_len+16(FP), R2
	MOVD  noise_base+32(FP), R7
	FLDPQ V1_mask(R0), (F2, F3)
	START

loop:
	NEXT
	MOVWU (R4), R6
	REQUIRE_DATA(R6)
	FLDPQ (R4), (F0, F1)
	VEOR  V2.B16, V0.B16, V0.B16
	VEOR  V3.B16, V1.B16, V1.B16
	FSTPQ (F0, F1), (R4)
	MOVBU (R7)(R3), R6
	ORR   $(const_v1Marker>>8), R6
	MOVB  R6, 1(R4)
	REPEAT

done:
	MOVD R3, ret+56(FP)
	RET

// func decodeV1(m *V1, packets [][]byte) int
TEXT ·decodeV1(SB), NOSPLIT, $0-40
	MOVD  m+0(FP), R0
	MOVD  packets_base+8(FP), R1
	MOVD  packets_len+16(FP), R2
	MOVWU V1_first(R0), R7
	FLDPQ V1_mask(R0), (F2, F3)
	START

loop:
	NEXT
	MOVWU (R4), R6
	ANDW  $const_v1Fixed, R6
	CMPW  R7, R6
	BNE   done
	FLDPQ (R4), (F0, F1)
	VEOR  V2.B16, V0.B16, V0.B16
	VEOR  V3.B16, V1.B16, V1.B16
	FSTPQ (F0, F1), (R4)
	MOVB  ZR, 1(R4)
	REPEAT

done:
	MOVD R3, ret+32(FP)
	RET

// func encodeV2(m *V2, packets [][]byte) int
TEXT ·encodeV2(SB), NOSPLIT, $0-40
	MOVD m+0(FP), R0
	MOVD packets_base+8(FP), R1
	MOVD packets_len+16(FP), R2
	START

loop:
	NEXT
	MOVWU (R4), R6
	REQUIRE_DATA(R6)
	MASK_V2
	FMOVQ F0, (R4)
	REPEAT

done:
	MOVD R3, ret+32(FP)
	RET

// func decodeV2(m *V2, packets [][]byte) int
TEXT ·decodeV2(SB), NOSPLIT, $0-40
	MOVD m+0(FP), R0
	MOVD packets_base+8(FP), R1
	MOVD packets_len+16(FP), R2
	START

loop:
	NEXT
	MASK_V2
	FMOVS F0, R6
	REQUIRE_DATA(R6)
	FMOVQ F0, (R4)
	REPEAT

done:
	MOVD R3, ret+32(FP)
	RET
