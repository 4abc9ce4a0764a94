package redact

import (
	"slices"
	"strings"
)

// A program says which of its flags take a password. A short flag means
// something else to every program, so it counts only within that one's command.
type program struct {
	flags []string
	// joined is set if the password must touch its flag, which alone asks for one.
	joined bool
	// after, if set, is what parts a user's name from the password in the flag's value.
	after string
}

// programOf returns nil unless word names a program that takes a password. before is the text up to it.
func programOf(word, before string) *program {
	switch word {
	case "curl":
		return &program{flags: []string{"-u", "-U", "--user", "--proxy-user", "-E", "--cert"}, after: ":"}
	case "http", "https", "xh":
		return &program{flags: []string{"-a", "--auth"}, after: ":"}
	case "ab":
		return &program{flags: []string{"-A", "-P"}, after: ":"}
	case "etcdctl":
		return &program{flags: []string{"--user"}, after: ":"}
	case "lftp":
		return &program{flags: []string{"-u"}, after: ","}
	case "smbclient", "rpcclient", "smbcacls":
		return &program{flags: []string{"-U", "--user"}, after: "%"}
	case "mysql", "mysqldump", "mysqladmin", "mysqlimport", "mysqlcheck", "mysqlshow", "mysqlpump", "mysqlbinlog", "mysqlsh",
		"mariadb", "mariadb-dump", "mariadb-admin", "7z", "7za", "7zz", "rar", "unrar":
		return &program{flags: []string{"-p"}, joined: true}
	case "sshpass", "mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport", "cqlsh", "cypher-shell",
		"rabbitmqadmin", "rdesktop", "ncftp", "ncftpget", "ncftpput", "beeline":
		return &program{flags: []string{"-p"}}
	case "login":
		if endsWith(before, "docker ", "podman ", "buildah ", "skopeo ", "nerdctl ", "oras ", "registry ", "az ", "acr ", "oc ", "cf ") {
			return &program{flags: []string{"-p"}}
		}
	case "sqlcmd", "osql", "bcp", "tsql", "zip", "unzip", "ipmitool", "mosquitto_pub", "mosquitto_sub":
		return &program{flags: []string{"-P"}}
	case "redis-cli", "redis-benchmark", "valkey-cli", "keydb-cli":
		return &program{flags: []string{"-a"}}
	case "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami", "ldappasswd":
		return &program{flags: []string{"-w"}}
	case "plink", "pscp", "psftp", "putty":
		return &program{flags: []string{"-pw"}}
	case "ssh-keygen":
		return &program{flags: []string{"-N", "-P"}}
	case "snmpget", "snmpwalk", "snmpset":
		return &program{flags: []string{"-A", "-X"}}
	case "openssl":
		return &program{flags: []string{"-k"}}
	}
	return nil
}

// commands follows the programs that a text has lately named. There are
// several, since one command may run another, or name it as a host.
type commands struct {
	recent [3]command
}

// A command is known to go on until at.
type command struct {
	*program
	at int
}

// password takes the password that the word s[i:end] introduces on a command line.
func (c *commands) password(s string, i, end int) finding {
	if s[i] == '-' {
		if i > 0 && !isSpace(s[i-1]) && !isQuote(s[i-1]) {
			return finding{}
		}
		return c.flagged(s, i, end)
	}
	if end == len(s) || !isBlank(s[end]) && !isQuote(s[end]) && !strings.HasPrefix(s[end:], ".exe ") {
		return finding{}
	}
	if p := programOf(s[i:end], s[:i]); p != nil {
		c.recent = [...]command{{p, end}, c.recent[0], c.recent[1]}
	}
	return placed(s, i, end)
}

// flagged takes the password of the flag that starts at i.
func (c *commands) flagged(s string, i, end int) finding {
	for n := range c.recent {
		cmd := &c.recent[n]
		if cmd.program == nil {
			continue
		}
		flagEnd := cmd.flagEnd(s[i:end])
		if flagEnd == 0 {
			continue
		}
		if !goesOn(s[cmd.at:i]) {
			*cmd = command{}
			continue
		}
		cmd.at = i
		if f := cmd.value(s, i+flagEnd); f.kind != "" {
			return f
		}
	}
	return anyProgramsFlag(s, i, end)
}

// flagEnd returns the length of the flag in word if that is one of p's, or else 0.
func (p *program) flagEnd(word string) int {
	if slices.Contains([]string{"-print", "-print0", "-printf", "-prune", "-perm", "-path", "-port", "-password", "-pass"}, word) {
		return 0
	}
	for _, flag := range p.flags {
		switch short := len(flag) == 2; {
		case word == flag, short && strings.HasPrefix(word, flag):
			return len(flag)
		case short && p.after != "" && word[len(word)-1] == flag[1] && !strings.HasPrefix(word, "--"): // curl -sSu
			return len(word)
		}
	}
	return 0
}

// value takes the password from the value of a flag that ends at i.
func (p *program) value(s string, i int) finding {
	start := argumentStart(s, i)
	apart := start > i && s[i] != '='
	if apart && p.joined {
		return finding{}
	}
	f := argument(s, start)
	if p.after != "" {
		return afterUser(s, f, p.after)
	}
	if value := s[f.start:f.end]; isPorts(value) || apart && f.start == start && isProse(value, s[f.end:]) {
		return finding{}
	}
	return f
}

// anyProgramsFlag takes the value of a flag whose own name, or the form of whose value, tells of a password.
func anyProgramsFlag(s string, i, end int) finding {
	flag := s[i:end]
	user := flag == "-u" || flag == "--user" || flag == "--auth" || flag == "--creds"
	if !user && !isPasswordFlag(flag) {
		return finding{}
	}
	start := argumentStart(s, end)
	f := argument(s, start)
	value := s[f.start:f.end]
	switch {
	case start == end || f.kind == "":
	case user: // but not "docker run -u app:staff", nor a host and its port
		name, _, _ := strings.Cut(value, ":")
		f = afterUser(s, f, ":")
		if secret := s[f.start:f.end]; len(secret) >= 6 && secret != name && unusual(secret) && !strings.ContainsAny(secret, "/ ") && !isPorts(secret+":") {
			return f
		}
	case strings.HasPrefix(value, "pass:"):
		return afterUser(s, f, ":")
	case endsWith(flag, "passin", "passout"), strings.HasPrefix(value, "env:"), strings.HasPrefix(value, "file:"), len(value) < 4:
	case s[end] == '=', f.start > start, unusual(value), strings.HasPrefix(s[f.end:], " -") && !isProse(value, ""):
		return f
	}
	return finding{}
}

func isPasswordFlag(flag string) bool {
	switch first, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "-"); first {
	case "no", "ask", "prompt", "first", "second", "one", "two", "single", "multi", "high", "low", "must":
		return false
	}
	return classify(flag) == passwordName ||
		endsWith(flag, "-pass", "--pw", "-pwd", "storepass", "keypass", "requirepass", "masterauth", "-passin", "-passout")
}
