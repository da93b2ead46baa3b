// These tests open the status page of real workers in headless Chromium.
package ui

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the page")

// browser is shared by all tests, and started by the first that needs it.
var browser struct {
	start sync.Once
	ctx   context.Context
	err   error
	close func()
}

func TestMain(m *testing.M) {
	code := harness.Main(m)
	if browser.close != nil {
		browser.close()
	}
	os.Exit(code)
}

func startBrowser() {
	program := testrig.Tool("chromium/usr/lib/chromium/chromium-headless-shell")
	if program.Err != nil {
		browser.err = program.Err
		return
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program.Path), chromedp.Env(program.Env...), chromedp.DisableGPU,
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, endProcess := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeFirstTab := chromedp.NewContext(ctx)
	browser.ctx, browser.err = ctx, chromedp.Do(ctx)
	browser.close = func() {
		closeFirstTab()
		endProcess()
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// page is a tab of the browser.
type page struct {
	t   *testing.T
	ctx context.Context

	mu                   sync.Mutex
	requests, complaints []string
}

func open(t *testing.T, url string) *page {
	t.Helper()
	browser.start.Do(startBrowser)
	check(t, browser.err)
	ctx, closeTab := chromedp.NewContext(browser.ctx)
	p := &page{t: t, ctx: ctx}
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		listening.Wait()
	})
	p.do(chromedp.EmulateViewport(1280, 600))
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page shows:\n%.3000s\nand its console %q", text, p.seen(&p.complaints))
		}
	})
	console, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	note := func(list *[]string, text string) {
		p.mu.Lock()
		defer p.mu.Unlock()
		*list = append(*list, text)
	}
	listening.Go(func() {
		for message, err := range console {
			if err == nil {
				note(&p.complaints, message.Text)
			}
		}
	})
	listening.Go(func() {
		for event, err := range requests {
			if err == nil {
				note(&p.requests, event.Request.URL)
			}
		}
	})
	p.do(chromedp.Navigate(url))
	return p
}

func (p *page) seen(list *[]string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(*list)
}

// wantClean expects no exception, no breach of the page's policy, and no request but the page's own.
func (p *page) wantClean(pageURL string) {
	p.t.Helper()
	if complaints := p.seen(&p.complaints); len(complaints) > 0 {
		p.t.Errorf("the console has %q", complaints)
	}
	requests := p.seen(&p.requests)
	if len(requests) < 2 {
		p.t.Errorf("the browser reported only the requests %q", requests)
	}
	for _, url := range requests {
		_, url, _ = strings.Cut(strings.Replace(url, "@", "//", 1), "//127.0.0.1")
		if path, _, _ := strings.Cut("http://127.0.0.1"+url, "?"); !slices.Contains([]string{pageURL + "/ui", pageURL + "/ui/", pageURL + "/ui/overview"}, path) {
			p.t.Errorf("the page asked for more than itself and its overview: %q", requests)
			return
		}
	}
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	check(p.t, chromedp.Do(p.ctx, steps...))
}

func evaluate[T any](p *page, script string) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script))
	check(p.t, err)
	return result
}

// texts returns what each matching element shows, with its white space made plain.
func (p *page) texts(selector string) []string {
	p.t.Helper()
	return evaluate[[]string](p, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => (e.innerText ?? e.textContent).replace(/\s+/g, ' ').trim())`, selector))
}

// text is texts, joined.
func (p *page) text(selector string) string {
	p.t.Helper()
	return strings.Join(p.texts(selector), "\n")
}

func (p *page) want(selector, text string) {
	p.t.Helper()
	if got := p.text(selector); got != text {
		p.t.Errorf("%s shows %q, want %q", selector, got, text)
	}
}

func (p *page) refresh() {
	p.t.Helper()
	p.do(chromedp.Evaluate[chromedp.Void]("refresh()", chromedp.EvalAwaitPromise))
}

// until waits for a condition. It refreshes the page more often than the page would itself.
func (p *page) until(what string, done func() bool) {
	p.t.Helper()
	refreshed := time.Now()
	testrig.Eventually(p.t, what, func() bool {
		if time.Since(refreshed) > time.Second/2 {
			p.refresh()
			refreshed = time.Now()
		}
		return done()
	})
}

// await waits until the matching elements together show all of the parts, in that order.
func (p *page) await(selector string, parts ...string) {
	p.t.Helper()
	p.until(fmt.Sprintf("%s to show %q", selector, parts), func() bool {
		text, found := p.text(selector), true
		for _, part := range parts {
			if _, text, found = strings.Cut(text, part); !found {
				break
			}
		}
		return found
	})
}

// click focuses and presses the first button that begins with a text.
func (p *page) click(text string) {
	p.t.Helper()
	if !evaluate[bool](p, fmt.Sprintf(`(b => (b?.focus(), b?.click(), !!b))([...document.querySelectorAll('button')].find(b => b.textContent.startsWith(%q)))`, text)) {
		p.t.Fatalf("there is no button %q", text)
	}
}

func (p *page) focused() string {
	p.t.Helper()
	return evaluate[string](p, "document.activeElement.tagName + ' ' + document.activeElement.textContent.slice(0, 80)")
}

// completeThrough waits until the only table has a moment in that column, and returns it.
func (p *page) completeThrough() time.Time {
	p.t.Helper()
	var text string
	p.until("a time through which the table is complete", func() bool {
		text = evaluate[string](p, "document.querySelector('tr.table time')?.dateTime ?? ''")
		return text != ""
	})
	moment, err := time.Parse(time.RFC3339, text)
	check(p.t, err)
	return moment
}

func (p *page) filter(text string) {
	p.t.Helper()
	evaluate[bool](p, `(f => (f.value = '', f.dispatchEvent(new Event('input'))))(document.getElementById('filter'))`)
	if text != "" {
		p.do(chromedp.SendKeys(chromedp.CSS("#filter"), text))
	}
}

func (p *page) shoot(name string) {
	p.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		check(p.t, err)
		check(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}
