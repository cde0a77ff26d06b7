package model

// Recordings counts the CUDA graphs that inference has recorded.
func (m *Model) Recordings() int { return m.graphs.Recordings() }
