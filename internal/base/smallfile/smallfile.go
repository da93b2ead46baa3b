// Package smallfile reads files that a configuration names, which may turn out to be huge, endless or silent.
package smallfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// Patience is how long a pipe or a device may take to come to its end.
const Patience = 5 * time.Second

// Read returns a file's content, unless it has more than mebibytes.
func Read(path string, mebibytes int64) ([]byte, error) {
	// Opening a pipe would otherwise wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	_ = file.SetReadDeadline(time.Now().Add(Patience)) // A regular file takes none, and needs none.
	limit := mebibytes << 20
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("%s did not come to its end within %v; name a regular file", path, Patience)
	case err != nil:
		return nil, err
	case int64(len(data)) > limit:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; name a file that holds only what is needed", path, mebibytes)
	case len(data) == 0 && info.Mode()&os.ModeNamedPipe != 0:
		return nil, fmt.Errorf("%s is a pipe that nothing writes to; name a regular file", path)
	}
	return data, nil
}
