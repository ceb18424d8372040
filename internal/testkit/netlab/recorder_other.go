//go:build !linux

package netlab

import "errors"

func (r *Recorder) open() error { return errors.ErrUnsupported }

func (r *Recorder) drain() ([]Packet, error) { return nil, errors.ErrUnsupported }
