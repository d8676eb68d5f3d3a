package main

import (
	. "github.com/mmcloughlin/avo/build"
)

func panelMax() {
	function("panelMaxAVX2")
	x, peak := argument("x"), argument("peak")
	peaks := loadVectors(peak, 2)
	countDown(argument("rows"), 1, func() {
		for i, p := range peaks {
			VMAXPS(at(x, i*vectorBytes), p, p)
		}
		advance(panelBytes, x)
	})
	storeVectors(peak, peaks)
	finish()
}

func panelBiasMax() {
	function("panelBiasMaxAVX2")
	x, outer, peak := argument("x"), argument("outer"), argument("peak")
	peaks := loadVectors(peak, 2)
	countDown(argument("groups"), 1, func() {
		shared := loadVectors(outer, 2)
		inner := argument("inner")
		countDown(argument("rows"), 1, func() {
			values := loadVectors(x, 2)
			for i, value := range values {
				VADDPS(shared[i], value, value)
				VADDPS(at(inner, i*vectorBytes), value, value)
				VMAXPS(value, peaks[i], peaks[i])
			}
			storeVectors(x, values)
			advance(panelBytes, x, inner)
		})
		advance(panelBytes, outer)
	})
	storeVectors(peak, peaks)
	finish()
}

func panelScale() {
	function("panelScaleAVX2")
	x := argument("x")
	factors := loadVectors(argument("factor"), 2)
	countDown(argument("rows"), 1, func() {
		values := vectors(2)
		for i, value := range values {
			VMULPS(at(x, i*vectorBytes), factors[i], value)
		}
		storeVectors(x, values)
		advance(panelBytes, x)
	})
	finish()
}
