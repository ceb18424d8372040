package meter

func (m *module) spend(f *function) error { return nil }
