package atomicfile

import "syscall"

// Files finds files under any link or spelling.
type Files map[identity]string

type identity struct{ device, inode uint64 }

func identify(path string) (id identity, exists bool) {
	var status syscall.Stat_t
	err := syscall.Stat(path, &status)
	return identity{status.Dev, status.Ino}, err == nil
}

// Existing keeps those of the paths that lead to a file.
func Existing(paths []string) Files {
	files := Files{}
	for _, path := range paths {
		if id, exists := identify(path); exists {
			files[id] = path
		}
	}
	return files
}

// Find returns the path under which the same file was given to Existing.
func (f Files) Find(path string) (known string, found bool) {
	id, exists := identify(path)
	known, found = f[id]
	return known, exists && found
}
