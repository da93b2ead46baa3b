package bridge

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// deepest bounds the search, which follows links. A plugin's jars lie two folders below plugin.path.
const deepest = 5

// findJars returns the jars in and below some places: those that are named themselves as one group, and then a
// group for each folder. It looks anew for each connection, so a driver can be added to a running worker.
func findJars(places []string) (groups [][]string) {
	var named []string
	for _, place := range places {
		if info, err := os.Stat(place); err == nil && !info.IsDir() {
			named = append(named, place)
		} else {
			groups = append(groups, jarsBelow(place, deepest)...)
		}
	}
	if len(named) > 0 {
		groups = slices.Insert(groups, 0, named)
	}
	return groups
}

func jarsBelow(folder string, depth int) (groups [][]string) {
	entries, _ := os.ReadDir(folder) // A plugin.path often names folders that are not there. A missing driver is reported.
	var jars []string
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case strings.HasSuffix(entry.Name(), ".jar"):
			jars = append(jars, path)
		case depth > 1 && !entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), "."):
			groups = append(groups, jarsBelow(path, depth-1)...)
		}
	}
	if len(jars) > 0 {
		groups = slices.Insert(groups, 0, jars)
	}
	return groups
}
