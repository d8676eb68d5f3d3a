package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/devtools"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

// startAPI returns the URL of a server in a process of its own. That must end cleanly on a signal after the test.
func startAPI(t *testing.T, args ...string) string {
	if runtime.GOOS == "windows" {
		t.Skip("it needs signals")
	}
	command := process(t, append([]string{"serve", "--device", "cpu", "--model", parity.TinyModel(), "--listen", "127.0.0.1:0"}, args...)...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := command.Wait(); !command.ProcessState.Success() {
			t.Errorf("%v: %s", err, stderr.String())
		}
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(strings.TrimPrefix(line, "listening on "), "/\n")
}

func askAPI(t *testing.T, status int, method, url, body string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != status {
		t.Fatalf("%s: %s %.300s %v", url, reply.Status, text, err)
	}
	return string(text)
}

func TestTheAPIGivesARunsFiles(t *testing.T) {
	photo := parity.Read(t, "examples/photos/rocket.jpg")
	const line = `{"image": "a.jpg", "prompts": [{"points": [[140, 160], [-1, 9]], "labels": [1, 0], "id": 7}, ` +
		`{"box": [250, 280, 20, 30], "class": "<cat>"}]`
	images := folderOf(t, map[string][]byte{"a.jpg": photo})
	file := filepath.Join(folderOf(t, map[string][]byte{"p.jsonl": []byte(line + "}")}), "p.jsonl")
	url := startAPI(t) + "/v1/embeddings"
	var made struct{ ID string }
	if err := json.Unmarshal([]byte(askAPI(t, 200, "POST", url, string(photo))), &made); err != nil {
		t.Fatal(err)
	}
	url += "/" + made.ID
	const search = `{"image": "a.jpg", "points_per_side": 5, "pred_iou_thresh": 0.5, "stability_score_thresh": 0.5`
	more := []string{"--box-nms-thresh", "0.9", "--stability-score-offset", "0.5", "--min-mask-region-area", "200"}
	for body, args := range map[string][]string{
		line + "}":                    {"--prompts", file},
		line + `, "multimask": true}`: {"--prompts", file, "--multimask"},
		search + "}":                  automatic("5"),
		search + `, "box_nms_thresh": 0.9, "stability_score_offset": 0.5, "min_mask_region_area": 200}`: automatic("5", more...),
	} {
		files := runTiny(t, images, append(args, "--save", "masks,embeddings")...).files
		want := files["masks/a.jpg.json"]
		if got := askAPI(t, 200, "POST", url+"/masks", body); got != want || !strings.Contains(want, "counts") {
			t.Errorf("%s:\n%.300s\nand not\n%.300s", body, got, want)
		}
		if askAPI(t, 200, "GET", url+"/values", "") != files["embeddings/a.jpg.npy"] {
			t.Error("the embeddings differ")
		}
	}
}

func TestTheManualsPythonExampleRuns(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("it needs Python")
	}
	example := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(parity.Read(t, "docs/http-api.md"))[1]
	printed, _ := devtools.Run(t, python, "-c", string(example), startAPI(t), filepath.Join(scenes, "scene0000.png"))
	if !regexp.MustCompile(`^(score [01]\.\d\d, [1-9]\d* pixels in \[.*\]\n){3}$`).MatchString(printed) {
		t.Errorf("it printed %q", printed)
	}
}

func TestServeTakesItsTokenFromAFileOrTheEnvironment(t *testing.T) {
	const inFile, inVariable = "0123456789abcdef", "fedcba9876543210"
	t.Setenv(tokenVariable, inVariable)
	file := filepath.Join(folderOf(t, map[string][]byte{"token": []byte("\ufeff" + inFile + "\r\n")}), "token")
	for token, url := range map[string]string{inFile: startAPI(t, "--token-file", file), inVariable: startAPI(t)} {
		askAPI(t, 401, "GET", url+"/metrics", "")
		askAPI(t, 200, "GET", strings.Replace(url, "//", "//any:"+token+"@", 1)+"/metrics", "")
	}
}

func TestServeRefusesToStartOpenOrOverItsCap(t *testing.T) {
	t.Setenv(tokenVariable, "")
	empty := filepath.Join(folderOf(t, map[string][]byte{"token": []byte("\n")}), "token")
	for part, args := range map[string][]string{
		":0: other machines can reach it":  {"--listen", ":0"},
		".0:0: other machines can reach":   {"--listen", "0.0.0.0:0"},
		"use an address and a port":        {"--listen", "8080"},
		"use 16 to 512":                    {"--token-file", empty},
		"--queue: use 1 to":                {"--queue", "0"},
		"a lower --queue, --cache-size or": {"--listen", "127.0.0.1:0", "--max-memory", "1GiB", "--cache-size", "1GiB"},
	} {
		o := sambatchWith(t, append([]string{"serve", "--device", "cpu", "--model", parity.TinyModel()}, args...)...)
		if o.status == exitDone || !strings.Contains(o.stderr, part) {
			t.Errorf("%v: %d %s", args, o.status, o.stderr)
		}
	}
}
