// Package console evens out the terminals of the systems.
package console
