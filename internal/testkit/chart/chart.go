// Package chart draws the benchmarks' results as SVG, for the docs.
package chart

import (
	"fmt"
	"html"
	"math"
	"os"
	"strings"
)

const (
	width  = 720.0
	margin = 48.0
)

// The first series is what the others are compared with.
var colours = []string{"#8c959f", "#0969da", "#1a7f37"}

// A Point is one measurement.
type Point struct{ X, Y float64 }

// A Line is a named series.
type Line struct {
	Name   string
	Points []Point
}

// A Bar is a named value.
type Bar struct {
	Name      string
	Value     float64
	Highlight bool
}

// A Panel is bars in one unit.
type Panel struct {
	Title string
	Bars  []Bar
}

type canvas struct{ strings.Builder }

func (c *canvas) text(x, y float64, anchor, colour, text string) {
	fmt.Fprintf(c, "<text x='%.0f' y='%.0f' text-anchor='%s' fill='%s'>%s</text>\n", x, y, anchor, colour, html.EscapeString(text))
}

func (c *canvas) save(path string, height float64) error {
	const frame = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %.0f %.0f' font-family='sans-serif' font-size='13'>\n" +
		"<rect width='100%%' height='100%%' fill='white'/>\n%s</svg>\n"
	return os.WriteFile(path, fmt.Appendf(nil, frame, width, height, c.String()), 0o644)
}

// Lines draws lines on axes that start at zero.
func Lines(path, xUnit, yUnit string, lines ...Line) error {
	const height = 320.0
	var (
		c   canvas
		top Point
	)
	for _, l := range lines {
		for _, p := range l.Points {
			top = Point{max(top.X, p.X), max(top.Y, p.Y)}
		}
	}
	x := func(v float64) float64 { return margin + v/top.X*(width-1.5*margin) }
	y := func(v float64) float64 { return height - margin - v/top.Y*(height-2*margin) }
	for v := 0.0; v <= top.Y; v += tick(top.Y) {
		fmt.Fprintf(&c, "<path d='M%.0f %.0fH%.0f' stroke='#eaeef2'/>\n", x(0), y(v), x(top.X))
		c.text(margin-8, y(v)+4, "end", "black", fmt.Sprint(v))
	}
	for v := 0.0; v <= top.X; v += tick(top.X) {
		c.text(x(v), y(0)+18, "middle", "black", fmt.Sprint(v))
	}
	c.text(width/2, height-8, "middle", "black", xUnit)
	c.text(8, 24, "start", "black", yUnit)
	for i, l := range lines {
		colour := colours[i%len(colours)]
		c.text(160+240*float64(i), 24, "start", colour, "— "+l.Name)
		fmt.Fprintf(&c, "<polyline fill='none' stroke-width='2' stroke='%s' points='", colour)
		for _, p := range l.Points {
			fmt.Fprintf(&c, "%.0f,%.0f ", x(p.X), y(p.Y))
		}
		c.WriteString("'/>\n")
	}
	return c.save(path, height)
}

// tick returns a round step that divides top into a handful of parts.
func tick(top float64) float64 {
	step := math.Pow(10, math.Floor(math.Log10(top)))
	if top/step < 3 {
		return step / 2
	}
	return step
}

// Bars draws panels one below the other.
func Bars(path string, panels ...Panel) error {
	const (
		row  = 22.0
		left = 150.0
	)
	var c canvas
	y := 0.0
	for _, panel := range panels {
		y += 1.4 * row
		c.text(8, y, "start", "black", panel.Title)
		top := math.SmallestNonzeroFloat64
		for _, bar := range panel.Bars {
			top = max(top, bar.Value)
		}
		for _, bar := range panel.Bars {
			length := max(bar.Value, 0) / top * (width - left - 1.5*margin)
			colour := colours[0]
			y += row
			if bar.Highlight {
				colour = colours[1]
			}
			c.text(left-8, y, "end", "black", bar.Name)
			fmt.Fprintf(&c, "<rect x='%.0f' y='%.0f' width='%.0f' height='16' fill='%s'/>\n", left, y-13, length, colour)
			c.text(left+length+6, y, "start", "black", fmt.Sprintf("%.3g", bar.Value))
		}
	}
	return c.save(path, y+row/2)
}
