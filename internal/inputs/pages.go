package inputs

import (
	"fmt"
	"regexp"

	"github.com/sambatch/sambatch/internal/imageio"
)

// pageName does not depend on how many pages there are, so that a stack which grows renames nothing.
func pageName(stack string, page int) string { return fmt.Sprintf("%s/page-%04d.tif", stack, page) }

var pageEnding = regexp.MustCompile(`/page-\d{4,}\.tif$`)

// StackOf returns the name of the file that a page's name stands for.
func StackOf(name string) (stack string, isPage bool) {
	stack = pageEnding.ReplaceAllLiteralString(name, "")
	if stack == name || !HasImageName(stack) {
		return name, false
	}
	return stack, true
}

// WithPages returns the list with an entry for each slice or time point in place of a TIFF that has several.
// Archives' members stay as they are, since each page would unpack its whole stack again.
func (l *List) WithPages() *List {
	all := newList()
	all.LeftOut, all.FirstLeftOut = l.LeftOut, l.FirstLeftOut
	for _, entry := range l.All() {
		pages := 1
		if entry.Err == nil && entry.Member == 0 {
			pages, entry.Err = imageio.CountPages(entry.Path)
		}
		if pages <= 1 {
			all.add(entry)
			continue
		}
		stack := entry.Name
		for entry.Page = 1; entry.Page <= pages; entry.Page++ {
			entry.Name = pageName(stack, entry.Page)
			all.add(entry)
		}
	}
	return all.seal()
}
