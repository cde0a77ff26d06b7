package data

// PathsIn lists the images and videos in and below a folder, without a word in the log. A folder that cannot be listed has none.
func PathsIn(folder string) (paths []string) {
	photos, _ := new(walk).photos(folder, "", nil) // whoever reads them reports that
	for _, photo := range photos {
		paths = append(paths, photo.Path)
	}
	return paths
}
