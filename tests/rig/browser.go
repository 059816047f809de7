package rig

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"
)

// Browser is one tab of a headless Chromium that can reach only loopback.
// Selectors are CSS. A script that throws and is not caught fails the test.
type Browser struct {
	t         T
	tab       context.Context //nolint:containedctx // it is chromedp's handle
	downloads string

	mu                            sync.Mutex
	requests, violations, crashes []string
}

// NewBrowser starts the chromium on PATH, with a desktop's window and mouse.
func NewBrowser(t T) *Browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	Check(t, err)
	b := &Browser{t: t, downloads: t.TempDir()}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1100, 800),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium has no sandbox for root.
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("blink-settings", "primaryPointerType=4,availablePointerTypes=4"),
	)...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.record))
	b.tab = tab
	t.Cleanup(func() {
		closeTab()
		for _, crash := range b.recorded(&b.crashes) {
			t.Errorf("the page threw: %s", crash)
		}
	})
	Check(t, chromedp.Do(tab)) // The browser lives as long as the context of its first call.
	_, err = chromedp.CallBrowser(tab, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: b.downloads,
	})
	Check(t, err)
	return b
}

func (b *Browser) record(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.URL)
	case *runtime.EventExceptionThrown:
		b.crashes = append(b.crashes, event.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			b.violations = append(b.violations, event.Entry.Text)
		}
	}
}

func (b *Browser) recorded(list *[]string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(*list)
}

// Requests returns the URL, as a server sees it, of each request so far.
func (b *Browser) Requests() []string { return b.recorded(&b.requests) }

// Violations returns what the content security policy has blocked so far.
func (b *Browser) Violations() []string { return b.recorded(&b.violations) }

func try[V any](b *Browser, action chromedp.Action[V]) (V, error) {
	ctx, cancel := context.WithTimeout(b.tab, Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func perform[V any](b *Browser, action chromedp.Action[V]) V {
	b.t.Helper()
	value, err := try(b, action)
	Check(b.t, err)
	return value
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	perform(b, chromedp.Navigate(url))
}

// Eval returns the value of a JavaScript expression.
func (b *Browser) Eval(expression string) gjson.Result {
	b.t.Helper()
	return gjson.Parse(perform(b, chromedp.Evaluate[string]("JSON.stringify(("+expression+") ?? null)")))
}

// Await waits until a JavaScript expression is truthy, also across a reload.
func (b *Browser) Await(expression string) {
	b.t.Helper()
	Eventually(b.t, "the page has "+expression, func() bool {
		truthy, err := try(b, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return err == nil && truthy
	})
}

// AwaitText waits until an element that the selector matches shows the text.
func (b *Browser) AwaitText(selector, text string) {
	b.t.Helper()
	b.Await("[...document.querySelectorAll(" + literal(selector) + ")].some(e => e.checkVisibility() && e.textContent.includes(" + literal(text) + "))")
}

// Texts returns the text of each element that the selector matches.
func (b *Browser) Texts(selector string) []string {
	b.t.Helper()
	return perform(b, chromedp.Evaluate[[]string]("[...document.querySelectorAll("+literal(selector)+")].map(e => e.textContent)"))
}

func literal(text string) string { return string(gjson.AppendJSONString(nil, text)) }

// Click clicks the first match with the mouse, once it is visible.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	perform(b, chromedp.Click(chromedp.CSS(selector)))
}

// Type presses keys in whatever has the focus. "\r" is Enter and "\t" is Tab.
func (b *Browser) Type(keys string, held ...chromedp.Modifier) {
	b.t.Helper()
	for _, key := range keys {
		// chromedp sends a key's text as an event of its own, which a page that
		// handles the keydown could not prevent as it can with a real keyboard.
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			chromedp.KeyModifiers(held...)(event)
			_, err := chromedp.Call(b.tab, input.DispatchKeyEvent, *event)
			Check(b.t, err)
		}
	}
}

// Phone gives the tab a narrow touch screen.
func (b *Browser) Phone() {
	b.t.Helper()
	perform(b, chromedp.EmulateViewport(360, 720, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// Dark has the tab prefer dark colours.
func (b *Browser) Dark() {
	b.t.Helper()
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	Check(b.t, err)
}

// Download waits until a file of this name has been saved, and returns its content.
func (b *Browser) Download(name string) (content []byte) {
	b.t.Helper()
	Eventually(b.t, name+" is downloaded", func() bool {
		// Chromium may hold the name with an empty file, until the whole one replaces it.
		content, _ = os.ReadFile(filepath.Join(b.downloads, name))
		return len(content) > 0
	})
	return content
}

// Screenshot saves what is on screen as a PNG. Put it in the test's
// ArtifactDir, which `go test -artifacts` keeps.
func (b *Browser) Screenshot(dir, name string) {
	b.t.Helper()
	Check(b.t, os.WriteFile(filepath.Join(dir, name+".png"), perform(b, chromedp.CaptureScreenshot()), 0o600))
}
