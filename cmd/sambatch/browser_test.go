package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browser is one tab of a real Chromium.
type browser struct {
	*testing.T
	tab context.Context
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "google-chrome-stable"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("Chromium is not on the PATH")
	}
	t.Skip("Chromium is not on the PATH")
	return ""
}

// openBrowser fails the test for any exception in the page, and any breach of its content policy.
func openBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.WindowSize(1200, 800), chromedp.StartTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Getuid() == 0), // Chromium refuses its sandbox to root
	)
	for _, flag := range strings.Fields("disable-background-networking disable-component-update disable-sync no-first-run disable-quic") {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	tab, closeTab := chromedp.NewContext(allocator)
	messages, ended := chromedp.Console(tab), make(chan struct{})
	go func() {
		defer close(ended)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				t.Errorf("the page reports: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		<-ended
	})
	return &browser{t, tab}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.tab, steps...); err != nil {
		b.Fatal(err)
	}
}

func evaluate[T any](b *browser, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (b *browser) open(address string) { b.do(chromedp.Navigate(address)) }

func (b *browser) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

func (b *browser) waitUntil(condition string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); !evaluate[bool](b, "Boolean("+condition+")"); {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s\nthe page says:\n%s", condition, evaluate[string](b, "document.body.innerText"))
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// waitFor waits until the first element that matches is visible and has the text.
func (b *browser) waitFor(selector, text string) {
	b.Helper()
	b.waitUntil(fmt.Sprintf("((e) => e?.checkVisibility() && e.textContent.includes(%q))(document.querySelector(%q))", text, selector))
}

func (b *browser) waitForCount(selector string, count int) {
	b.Helper()
	b.waitUntil(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, count))
}

// onScreen returns where the canvas shows a point of the image.
func (b *browser) onScreen(x, y float64) (screenX, screenY float64) {
	b.Helper()
	point := evaluate[[2]float64](b, fmt.Sprintf(
		`((p) => [p.x, p.y])(new DOMPoint(%g, %g).matrixTransform(document.getElementById("image-space").getScreenCTM()))`, x, y))
	return point[0], point[1]
}

func (b *browser) clickImage(x, y float64, options ...chromedp.MouseOption) {
	b.Helper()
	x, y = b.onScreen(x, y)
	b.do(chromedp.MouseClickXY(x, y, options...))
}

func (b *browser) dragOnImage(x0, y0, x1, y1 float64) {
	b.Helper()
	x0, y0 = b.onScreen(x0, y0)
	x1, y1 = b.onScreen(x1, y1)
	b.do(chromedp.DragAndDropXY(x0, y0, x1, y1))
}
