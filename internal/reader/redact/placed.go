package redact

import (
	"regexp"
	"sync"
)

// A placement matches, from the end of a command's first word, up to a password that is known only by its place.
type placement func() *regexp.Regexp

func placementOf(pattern string) placement {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + pattern) })
}

const (
	anyWord      = ` +[^\s|;&]+`
	anyFlags     = `(?: +-[\w-]+)*`
	quotedSecret = `("[^"\n]+"|'[^'\n]+')`
	anySecret    = `("[^"\n]+"|'[^'\n]+'|[^\s|;]+)`
)

var (
	piped = placementOf(anyFlags + ` +(?:` + anySecret + ` *\| *(?:sudo +(?:-\w+ +)?-k?S|[^|;\n]*(?:--password-stdin|passwd --stdin))|` +
		`["']?[\w.-]+:([^\s"']+)["']? *\| *(?:sudo +)?chpasswd)`)
	htpasswd     = placementOf(` +-(?:\w*(?:nB?b|bB?n)\w*|\w*b\w*` + anyFlags + anyWord + `)` + anyWord + ` +` + anySecret)
	oracle       = placementOf(anyFlags + ` +["']?\w+/([^\s@"']+)`)
	freeRDP      = placementOf(`(?:` + anyWord + `)*? +/p:` + anySecret)
	rabbitMQ     = placementOf(` +(?:add_user|change_password)` + anyWord + ` +` + anySecret)
	secureString = placementOf(anyFlags + ` +` + quotedSecret)
	identifiedBy = placementOf(`(?i: +(?:with +\w+ +)?by) +('[^'\n]+')`)
	sqlPassword  = placementOf(` +('[^'\n]+')`)
)

func placementAfter(word string) placement {
	switch word {
	case "echo", "printf":
		return piped
	case "htpasswd":
		return htpasswd
	case "sqlplus", "expdp", "impdp":
		return oracle
	case "xfreerdp", "xfreerdp3":
		return freeRDP
	case "rabbitmqctl":
		return rabbitMQ
	case "ConvertTo-SecureString":
		return secureString
	case "IDENTIFIED":
		return identifiedBy
	case "PASSWORD":
		return sqlPassword
	}
	return nil
}

// placed takes the password that has a fixed place after the word s[i:end].
func placed(s string, i, end int) finding {
	pattern := placementAfter(s[i:end])
	if pattern == nil {
		return finding{}
	}
	const reach = 256
	match := pattern().FindStringSubmatchIndex(s[end:min(len(s), end+reach)])
	for group := 2; group < len(match); group += 2 {
		if match[group] >= 0 {
			return argument(s[:end+match[group+1]], end+match[group])
		}
	}
	return finding{}
}
