// Package fair decides who pays when a server runs out of room: whoever holds
// the most of it. While there is room nobody is limited, so a crowd behind one
// NAT or proxy needs no setting.
package fair

import (
	"container/heap"
	"net/netip"
)

// A Stage keeps apart members that are in different states. A flood in one
// stage then harms nobody in another, not even those who share its source.
type Stage uint8

// A Queue is a set whose members each have a stage and a source. The zero value
// is empty. It has no lock, and no method takes more than logarithmic time.
type Queue[T comparable] struct {
	root    node[T]
	groups  map[edge[T]]*node[T]
	members map[T]*node[T]
	arrived uint64
}

// A node is a member, or a group of them: a stage, or a network within one.
type node[T comparable] struct {
	edge     edge[T]
	place    int // among its parent's children
	children ranking[T]
	size     int    // members at or below it
	arrival  uint64 // of the one of those that would pay
	member   T
}

// An edge leads from a group to one within it.
type edge[T comparable] struct {
	parent  *node[T]
	stage   Stage
	network netip.Prefix
}

// Len returns the number of members.
func (q *Queue[T]) Len() int { return q.root.size }

// Has reports whether member is one.
func (q *Queue[T]) Has(member T) bool { return q.members[member] != nil }

// Add makes member the newest. It may be a member already.
func (q *Queue[T]) Add(member T, stage Stage, source Source) {
	q.Remove(member)
	if q.members == nil {
		q.members = map[T]*node[T]{}
		q.groups = map[edge[T]]*node[T]{}
	}
	group := q.group(edge[T]{parent: &q.root, stage: stage})
	for _, network := range source {
		group = q.group(edge[T]{parent: group, network: network})
	}
	q.arrived++
	leaf := &node[T]{edge: edge[T]{parent: group}, size: 1, arrival: q.arrived, member: member}
	q.members[member] = leaf
	heap.Push(&group.children, leaf)
	q.resize(group, +1)
}

// Remove reports whether member was one.
func (q *Queue[T]) Remove(member T) bool {
	leaf := q.members[member]
	if leaf == nil {
		return false
	}
	delete(q.members, member)
	heap.Remove(&leaf.edge.parent.children, leaf.place)
	q.resize(leaf.edge.parent, -1)
	return true
}

// Payer returns the member that should go first, or zero if there is none. It
// is the oldest of the largest source in the largest stage. Between equals, age decides.
func (q *Queue[T]) Payer() T {
	n := &q.root
	for len(n.children) > 0 {
		n = n.children[0]
	}
	return n.member
}

// Load returns how many members of a stage come from source. One from a nearby
// address counts in part, by the number of networks that the two share.
func (q *Queue[T]) Load(stage Stage, source Source) int {
	group := q.groups[edge[T]{parent: &q.root, stage: stage}]
	sum := 0
	for _, network := range source {
		group = q.groups[edge[T]{parent: group, network: network}]
		if group == nil {
			break
		}
		sum += group.size
	}
	return sum / len(source)
}

// group finds or makes the group that e leads to.
func (q *Queue[T]) group(e edge[T]) *node[T] {
	n := q.groups[e]
	if n == nil {
		n = &node[T]{edge: e}
		q.groups[e] = n
		heap.Push(&e.parent.children, n)
	}
	return n
}

// resize follows a change among n's children up to the root.
func (q *Queue[T]) resize(n *node[T], change int) {
	for ; n != &q.root; n = n.edge.parent {
		n.size += change
		siblings := &n.edge.parent.children
		if n.size == 0 {
			heap.Remove(siblings, n.place)
			delete(q.groups, n.edge)
			continue
		}
		n.arrival = n.children[0].arrival
		heap.Fix(siblings, n.place)
	}
	q.root.size += change
}

// A ranking is a heap with the node that pays at the top.
type ranking[T comparable] []*node[T]

func (r ranking[T]) Len() int { return len(r) }

func (r ranking[T]) Less(i, j int) bool {
	if r[i].size != r[j].size {
		return r[i].size > r[j].size
	}
	return r[i].arrival < r[j].arrival
}

func (r ranking[T]) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].place = i
	r[j].place = j
}

func (r *ranking[T]) Push(x any) {
	n := x.(*node[T])
	n.place = len(*r)
	*r = append(*r, n)
}

func (r *ranking[T]) Pop() any {
	last := len(*r) - 1
	n := (*r)[last]
	(*r)[last] = nil
	*r = (*r)[:last]
	return n
}
