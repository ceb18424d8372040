package apirecord_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// promises lists what a program may rely on in pkg, so that a compatible
// change only adds lines and any other removes one.
func promises(pkg *types.Package) (lines []string) {
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		add := func(rest string) { lines = append(lines, pkg.Path()+"."+name+rest) }
		switch o := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			add(" const " + spell(o.Type()) + " = " + o.Val().ExactString())
		case *types.Var:
			add(" var " + spell(o.Type()))
		case *types.Func:
			add(" " + spell(o.Type()))
		case *types.TypeName:
			describe(o, add)
		}
	}
	return lines
}

func describe(name *types.TypeName, add func(string)) {
	t := name.Type()
	if name.IsAlias() {
		add(" type = " + spell(types.Unalias(t)))
	}
	switch u := t.Underlying().(type) {
	case *types.Interface: // on one line, since a new method breaks those who implement it
		var methods []string
		for m := range u.Methods() {
			methods = append(methods, m.Name()+strings.TrimPrefix(spell(m.Type()), "func"))
		}
		add(" type interface{" + strings.Join(methods, "; ") + "}")
		return
	case *types.Struct:
		add(" type struct")
		if types.Comparable(t) && slices.ContainsFunc(slices.Collect(u.Fields()), (*types.Var).Exported) {
			add(" is comparable")
		}
		for i := range u.NumFields() {
			if f := u.Field(i); f.Exported() {
				add("." + f.Name() + " field " + spell(f.Type()))
				if key, ok := reflect.StructTag(u.Tag(i)).Lookup("json"); ok {
					add("." + f.Name() + " json " + key)
				}
			}
		}
	default:
		add(" type " + spell(u))
	}
	for receiver, t := range map[string]types.Type{"value": t, "pointer": types.NewPointer(t)} {
		for m := range types.NewMethodSet(t).Methods() {
			if m.Obj().Exported() {
				add("." + m.Obj().Name() + " on " + receiver + " " + spell(m.Type()))
			}
		}
	}
}

// spell leaves out the names of parameters, which no caller can depend on.
func spell(t types.Type) string {
	expr, err := parser.ParseExpr(types.TypeString(t, (*types.Package).Name))
	if err != nil { // an untyped constant's
		return t.String()
	}
	ast.Inspect(expr, func(n ast.Node) bool {
		if f, ok := n.(*ast.FuncType); ok {
			for _, list := range []*ast.FieldList{f.Params, f.Results} {
				for i := 0; list != nil && i < len(list.List); i++ {
					list.List[i].Names = nil
				}
			}
		}
		return true
	})
	return types.ExprString(expr)
}

func TestOnlyAnIncompatibleChangeLosesAPromise(t *testing.T) {
	of := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", "package p; "+source, 0)
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return promises(pkg)
	}
	for _, c := range []struct {
		before, after string
		compatible    bool
	}{
		{"func F(a, b int) {}", "func F(x int, y int) {}; func G() {}", true},
		{"func F(a, b int) {}", "func F(a int) {}", false},
		{"func F(int) {}", "func F(...int) {}", false},
		{"func F() {}", "func f() {}", false},
		{"const C = 1", "const C = 2", false},
		{"const C = 1", "const C int = 1", false},
		{"var V error", "var V string", false},
		{"type S struct{ A int }", "type S struct{ b, A, C int }", true},
		{"type S struct{ A int }", "type S struct{ A uint }", false},
		{"type S struct{ A int }", "type S struct{ A int; b []int }", false},
		{"type S struct{ A int `json:\"a\"` }", "type S struct{ A int `json:\"b\"` }", false},
		{"type S int; func (*S) M() {}", "type S int; func (S) M() {}", true},
		{"type S int; func (S) M() {}", "type S int; func (*S) M() {}", false},
		{"type I interface{ A(); B() }", "type I interface{ B(); J }; type J interface{ A() }", true},
		{"type I interface{ A() }", "type I interface{ A(); B() }", false},
	} {
		after := of(c.after)
		lost := slices.DeleteFunc(of(c.before), func(line string) bool { return slices.Contains(after, line) })
		if (len(lost) == 0) != c.compatible {
			t.Errorf("from %q to %q loses %q", c.before, c.after, lost)
		}
	}
}
