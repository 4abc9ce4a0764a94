package dashboard

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/rem-rag/remrag/internal/surface/httpapi"
)

var (
	// plainKey is what a cookie can hold as it stands.
	plainKey = regexp.MustCompile(`^[\w.~-]{1,256}$`)
	pageName = regexp.MustCompile(`^` + root + `[a-z]*$`)
)

// keyCookie lasts until the browser closes. No script can read it, no form of another site
// sends it, and it opens only the dashboard. A blank key deletes it.
func keyCookie(r *http.Request, key string) *http.Cookie {
	cookie := &http.Cookie{
		Name: httpapi.KeyCookie(r), Value: key, Path: root, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	}
	if key == "" {
		cookie.MaxAge = -1
	}
	return cookie
}

func signedIn(r *http.Request) bool {
	_, err := r.Cookie(httpapi.KeyCookie(r))
	return err == nil
}

// signIn hands the key to the browser, and goes on to the page that was asked for. The guard judges the key there.
func signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	key := strings.TrimSpace(r.PostFormValue("key"))
	if !plainKey.MatchString(key) {
		key = "unknown"
	}
	next, err := url.Parse(r.PostFormValue("next"))
	if err != nil || !pageName.MatchString(next.Path) {
		next = &url.URL{Path: root}
	}
	http.SetCookie(w, keyCookie(r, key))
	http.Redirect(w, r, (&url.URL{Path: next.Path, RawQuery: next.RawQuery}).String(), http.StatusSeeOther)
}

func signOut(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, keyCookie(r, ""))
	http.Redirect(w, r, root, http.StatusSeeOther)
}

// turnAway makes the visit a page that says why the guard refused it, and asks for a key if that would help.
func (v *visit) turnAway(w http.ResponseWriter, r *http.Request, refusal httpapi.Problem) {
	if refusal.Status != http.StatusUnauthorized {
		v.Template, v.Problem = "problem", inWords(refusal)
		return
	}
	if v.SignedIn {
		v.Problem = "That key is unknown or revoked. Check it, or ask for a new one."
		http.SetCookie(w, keyCookie(r, ""))
	}
	v.Section, v.Template, v.SignedIn, v.Data = "Sign in", "sign-in", false, r.URL.RequestURI()
}
