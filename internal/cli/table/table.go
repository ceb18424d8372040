// Package table prints aligned columns for a terminal.
package table

import (
	"bytes"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// A Table is rows of cells. The zero value is empty.
type Table struct{ text bytes.Buffer }

// Row adds a row. A remote may have chosen part of a cell, such as the name in
// a certificate, so whatever would steer a terminal becomes a blank.
func (t *Table) Row(cells ...string) {
	for i, cell := range cells {
		if i > 0 {
			t.text.WriteByte('\t')
		}
		t.text.WriteString(strings.Map(printable, cell))
	}
	t.text.WriteByte('\n')
}

func printable(r rune) rune {
	if !unicode.IsPrint(r) {
		return ' '
	}
	return r
}

// Section starts columns of their own widths, after an empty line.
func (t *Table) Section(first ...string) {
	if t.text.Len() > 0 {
		t.Row()
	}
	t.Row(first...)
}

// Print writes the table, with no blank at the end of a line.
func (t *Table) Print(out io.Writer) error {
	var aligned, trimmed strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = w.Write(t.text.Bytes()) // a Builder never fails
	_ = w.Flush()
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(out, trimmed.String())
	return err
}
