// Package style_test keeps three dense forms rare in the module's source.
package style_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

// A rule names a form, by what to do about it.
type rule string

const (
	headerEffect rule = "move the side effect out of the header"
	tuple        rule = "assign one value a line, unless it is a swap"
	mixedLogic   rule = "bracket the && inside ||"
)

type finding struct {
	at   token.Pos
	rule rule
}

func check(file *ast.File) (found []finding) {
	for node := range ast.Preorder(file) {
		if init := headerOf(node); init != nil && !declares(init) && !capturesError(init) {
			found = append(found, finding{init.Pos(), headerEffect})
		}
		if isTuple(node) {
			found = append(found, finding{node.Pos(), tuple})
		}
		if or := binary(node, token.LOR); or != nil {
			for _, side := range []ast.Expr{or.X, or.Y} {
				if binary(side, token.LAND) != nil {
					found = append(found, finding{side.Pos(), mixedLogic})
				}
			}
		}
	}
	return found
}

// headerOf returns the statement before the semicolon of an if or switch, or nil.
func headerOf(node ast.Node) ast.Stmt {
	switch s := node.(type) {
	case *ast.IfStmt:
		return s.Init
	case *ast.SwitchStmt:
		return s.Init
	case *ast.TypeSwitchStmt:
		return s.Init
	}
	return nil
}

func declares(s ast.Stmt) bool {
	assign, ok := s.(*ast.AssignStmt)
	return ok && assign.Tok == token.DEFINE
}

// capturesError goes by the name that takes a call's last result, so that files
// for every system can be checked without their types.
func capturesError(s ast.Stmt) bool {
	assign, ok := s.(*ast.AssignStmt)
	if !ok || assign.Tok != token.ASSIGN || len(assign.Rhs) != 1 {
		return false
	}
	_, isCall := assign.Rhs[0].(*ast.CallExpr)
	last := types.ExprString(assign.Lhs[len(assign.Lhs)-1])
	named := last == "err" || strings.HasSuffix(last, ".err") || strings.HasSuffix(last, "Err")
	return isCall && named
}

func isTuple(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.ValueSpec:
		return len(n.Values) > 1
	case *ast.AssignStmt:
		swap := n.Tok == token.ASSIGN && slices.Equal(sortedText(n.Lhs), sortedText(n.Rhs))
		return len(n.Rhs) > 1 && !swap
	}
	return false
}

func sortedText(list []ast.Expr) (texts []string) {
	for _, e := range list {
		texts = append(texts, types.ExprString(e))
	}
	slices.Sort(texts)
	return texts
}

func binary(node ast.Node, op token.Token) *ast.BinaryExpr {
	if e, ok := node.(*ast.BinaryExpr); ok && e.Op == op {
		return e
	}
	return nil
}

// survey returns the places that break each rule, and the number of lines that
// it has read. It leaves out tests and generated files.
func survey() (places map[rule][]string, lines int, err error) {
	places = map[rule][]string{}
	positions := token.NewFileSet()
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		lines += positions.File(file.Pos()).LineCount()
		name := strings.TrimPrefix(filepath.ToSlash(path), root+"/")
		for _, f := range check(file) {
			places[f.rule] = append(places[f.rule], fmt.Sprint(name, ":", positions.Position(f.at).Line))
		}
		return nil
	})
	return places, lines, err
}

func TestEachFormIsUnderOneInAThousandLines(t *testing.T) {
	places, lines, err := survey()
	if err != nil || lines == 0 {
		t.Fatalf("read %d lines: %v", lines, err)
	}
	for _, r := range []rule{headerEffect, tuple, mixedLogic} {
		count := len(places[r])
		t.Logf("%d in %d lines: %s", count, lines, r)
		if count*1000 >= lines {
			t.Errorf("%s:\n%s", r, strings.Join(places[r], "\n"))
		}
	}
}

func TestRules(t *testing.T) {
	for code, want := range map[string][]rule{
		"if n++; n > 1 {}":                  {headerEffect},
		"if f(); ok {}":                     {headerEffect},
		"if a {} else if n = f(); n > 1 {}": {headerEffect},
		"if err = other; err != nil {}":     {headerEffect},
		"switch n += 2; n {}":               {headerEffect},
		"switch f(); x.(type) {}":           {headerEffect},
		"if n := f(); n > 1 {}":             nil,
		"if n, err = f(); err != nil {}":    nil,
		"if a, b = 1, 2; ok {}":             {headerEffect, tuple},
		"a, b := 1, 2":                      {tuple},
		"a, b = b, nil":                     {tuple},
		"const a, b = 1, 2":                 {tuple},
		"for i, n := 0, 9; i < n; i++ {}":   {tuple},
		"s[i], s[j] = s[j], s[i]":           nil,
		"a, b := f()":                       nil,
		"_ = a || b && c":                   {mixedLogic},
		"_ = a && b || c && d":              {mixedLogic, mixedLogic},
		"_ = a || (b && c)":                 nil,
		"_ = a && (b || c)":                 nil,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+code+"}", parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		var got []rule
		for _, f := range check(file) {
			got = append(got, f.rule)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", code, got, want)
		}
	}
}
