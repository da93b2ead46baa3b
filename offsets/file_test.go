package offsets

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/test/javatest"
)

func openTestFile(t *testing.T, path string) *File {
	t.Helper()
	f, err := OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func fileHolding(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "connect.offsets")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func javaFile(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/java.offsets")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func writeFileEntries(t *testing.T, f *File, entries ...Entry) {
	t.Helper()
	if err := f.Write(t.Context(), entries); err != nil {
		t.Error(err)
	}
}

func wantFileEntries(t *testing.T, f *File, prefix string, want map[string][]byte) {
	t.Helper()
	got, err := f.Read(t.Context(), prefix)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmp.Comparer(bytes.Equal)); diff != "" {
		t.Errorf("entries under %q (-want +got):\n%s", prefix, diff)
	}
}

func TestFileResumesFromJava(t *testing.T) {
	wantFileEntries(t, openTestFile(t, fileHolding(t, javaFile(t))), "", map[string][]byte{
		`["jdbc",{"protocol":"1","table":"shop.orders"}]`: []byte(`{"timestamp_nanos":0,"incrementing":7,"timestamp":1577872800000}`),
		`["jdbc",{"protocol":"1","table":"shop.café"}]`:   []byte(`{"incrementing":3}`),
		`["other",{"query":"query"}]`:                     []byte(`{"incrementing":3}`),
	})
}

func TestJavaResumesFromFileAndHandsItBack(t *testing.T) {
	path := fileHolding(t, nil)
	want := map[string][]byte{"state\x00\xFF": bytes.Repeat([]byte{0xAC, 0, 0x78}, 100_000)}
	for i := range 40 {
		want[fmt.Sprintf(`["jdbc",{"table":"t%d"}]`, i)] = fmt.Appendf(nil, `{"incrementing":%d}`, i)
	}
	f := openTestFile(t, path)
	var entries []Entry
	var questions []string
	for key, value := range want {
		entries, questions = append(entries, Entry{key, value}), append(questions, fmt.Sprintf("get %x", key))
	}
	writeFileEntries(t, f, entries...)
	f.Close()

	const added = `["jdbc",{"query":"query"}]`
	want[added] = []byte(`{"incrementing":99}`)
	answers := javatest.Run(t, "testdata/Offsets.java", append(questions, fmt.Sprintf("set %x %x", want[added], added)), path)
	for i, e := range entries {
		if answers[i] != hex.EncodeToString(e.Value) {
			t.Errorf("Java read %q as %.80s", e.Key, answers[i])
		}
	}
	wantFileEntries(t, openTestFile(t, path), "", want)
}

func TestFileKeepsWritesAndDeletionsAcrossRestarts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new.offsets")
	f := openTestFile(t, path)
	wantFileEntries(t, f, "", map[string][]byte{})
	large, reused := bytes.Repeat([]byte{0, 0xFF, 0x78}, 1<<20), []byte("one")
	writeFileEntries(t, f, Entry{"a/1", reused}, Entry{"a/2", []byte("two")}, Entry{"a/empty", []byte{}}, Entry{"b", large})
	copy(reused, "xxx")
	writeFileEntries(t, f, Entry{"a/2", nil})
	f.Close()
	if err := f.Write(t.Context(), []Entry{{"late", nil}}); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a write after Close gave %v", err)
	}
	f = openTestFile(t, path)
	wantFileEntries(t, f, "a/", map[string][]byte{"a/1": []byte("one"), "a/empty": {}})
	wantFileEntries(t, f, "b", map[string][]byte{"b": large})
}

func TestFileIsWholeWhileBeingWritten(t *testing.T) {
	path := fileHolding(t, javaFile(t))
	f := openTestFile(t, path)
	want := map[string][]byte{}
	var writers sync.WaitGroup
	for i := range 8 {
		key, value := fmt.Sprint("k", i), bytes.Repeat([]byte{byte(i)}, 50_000)
		want[key] = value
		writers.Go(func() {
			writeFileEntries(t, f, Entry{key, value})
			data, _ := os.ReadFile(path)
			if entries, err := parseHashMap(data); err != nil || entries[key] == nil {
				t.Errorf("after writing %s the file lacks it: %v", key, err)
			}
		})
	}
	writers.Wait()
	wantFileEntries(t, f, "k", want)
}

func TestFailedFileWriteChangesNothing(t *testing.T) {
	path := fileHolding(t, javaFile(t))
	f := openTestFile(t, path)
	if err := os.Mkdir(path+".tmp", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := f.Write(t.Context(), []Entry{{"k", []byte("v")}}); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want an error that names the file", err)
	}
	wantFileEntries(t, f, "k", map[string][]byte{})
	if data, _ := os.ReadFile(path); !bytes.Equal(data, javaFile(t)) {
		t.Error("the file changed")
	}
}

func TestDamagedFileIsRefusedAndLeftAlone(t *testing.T) {
	whole := javaFile(t)
	for size := 1; size < len(whole); size++ {
		if _, err := parseHashMap(whole[:size]); err == nil {
			t.Errorf("the first %d bytes were accepted", size)
		}
	}
	for _, data := range [][]byte{whole[:len(whole)-9], append(javaFile(t), 0), []byte(`{"a":1}`), make([]byte, 64)} {
		path := fileHolding(t, data)
		for range 2 { // The second attempt would meet the lock, had the first kept it.
			if _, err := OpenFile(path); err == nil || !strings.Contains(err.Error(), path+" is damaged") {
				t.Errorf("got %v, want an error that names the file", err)
			}
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, data) {
			t.Error("the file changed")
		}
	}
}

func TestFileInUnusableFolderFailsAtOpen(t *testing.T) {
	blocked := fileHolding(t, nil)
	if err := os.Mkdir(blocked+".tmp", 0o700); err != nil { // Unlike a mode, this stops root too.
		t.Fatal(err)
	}
	for _, path := range []string{filepath.Join(t.TempDir(), "missing", "offsets"), filepath.Join(blocked, "offsets"), blocked} {
		if _, err := OpenFile(path); err == nil || !strings.Contains(err.Error(), "must exist and be writable") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestFileAdmitsOneWorkerAtATime(t *testing.T) {
	path, link := fileHolding(t, nil), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	first := openTestFile(t, link)
	writeFileEntries(t, first, Entry{"k", []byte("v")})
	if _, err := OpenFile(path); err == nil || !strings.Contains(err.Error(), "in use by another worker") {
		t.Errorf("a second store got %v", err)
	}
	first.Close()
	wantFileEntries(t, openTestFile(t, path), "", map[string][]byte{"k": []byte("v")})
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file lost its mode: %v, %v", info, err)
	}
}

func FuzzParseHashMap(f *testing.F) {
	const start = hashMapClass + loadFactor + "\x00\x00\x00\x0C" + sizesBlock + "\x00\x00\x00\x10"
	f.Add(javaFile(f))
	f.Add([]byte(start + "\x00\x00\x00\x00" + endOfMap))
	f.Add([]byte(start + "\x7F\xFF\xFF\xFF" + nullArray))
	f.Add([]byte(start + "\x00\x00\x00\x01" + firstArray + "\xFF\xFF\xFF\xFF"))
	f.Add([]byte(start + "\x00\x00\x00\x01" + firstArray + "\x00\x00\x00\x00" + repeatArray + "\x00\x7E\x00\x03" + endOfMap))
	f.Add([]byte(start + "\x00\x00\x00\x01" + repeatArray + "\x00\x7E\x00\x01" + nullArray + endOfMap))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := parseHashMap(data)
		if err != nil {
			return
		}
		var written bytes.Buffer
		w := bufio.NewWriter(&written)
		writeHashMap(w, entries)
		w.Flush()
		if again, err := parseHashMap(written.Bytes()); err != nil || !cmp.Equal(entries, again) {
			t.Errorf("%q was written and read back as %q, %v", entries, again, err)
		}
	})
}
