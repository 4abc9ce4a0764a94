package redact

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/memory"
)

// noise stands for the random part of a key. The keys below are put together at
// run time, so that secret scanners leave this file alone.
const noise = "q7Zk2Lw9Xb4Nf8Rt1Vc6Hm3Jd5Ps0Gy7Ua2E"

// In each case the part between « and » is the secret.
var secrets = [][2]string{
	{"use «sk-proj-" + noise + "», staging runs in Oslo", Token},
	{"«ghp_" + noise + "».", Token},
	{"«xoxb-" + "1234567890-" + noise + "»", Token},
	{"id «AKIA" + "Q7ZK2LW9XB4NF8RT»", Token},
	{"«acme_live_" + noise + "»", Token},
	{"«eyJ" + noise + ".eyJ" + noise + "." + noise + "».", Token},
	{"Authorization: Bearer «" + noise + "»", Token},
	{"Authorization: Basic «dXNlcjpwYXNzd29yZA==»", Token},
	{"export SERVICE_API_KEY=«abcdef123456»", Token},
	{"aws_secret_access_key = «" + noise + "/K7+x»", Token},
	{"here is the token that you asked me for, «" + noise + "» ok?", Token},
	{"my API key is «0f3a9c1e7b2d4f6a8c0e1b3d5f7a9c2e4b6d8f01»", Token},
	{"https://hooks.slack.com/services/«T01/B02/" + noise + "»", Token},
	{"«-----BEGIN RSA PRIVATE" + " KEY-----\n" + noise + "\nabc=\n-----END RSA PRIVATE KEY-----» for Oslo", PrivateKey},
	{"«-----BEGIN PRIVATE" + " KEY-----\n" + noise + "\n" + noise + "»\nit was cut off", PrivateKey},
	{"postgres://app:«hunter»@db.example:5432/main?x=a@b", Password},
	{"redis://:«p@ss/w0rd»@cache.example", Password},
	{"DB_PASSWORD=«swordfish» ./run", Password},
	{`{"password": "«correct horse»", "user": "ana"}`, Password},
	{`{\"password\":\"«horse»\"}`, Password},
	{"Server=x;Pwd=«abc»;Database=y", Password},
	{"password: «swordfish»\nport: 5", Password},
	{"My password is «Tr0ub4dor&3», keep it safe.", Password},
	{"The password for the office router is «swordfish».", Password},
	{"I changed my password to «hunter22» today", Password},
	{"password: '«" + strings.Repeat("correct horse ", 10) + "staple»' ok", Password},
	{"token=«" + strings.Repeat(noise, 200) + "» ok", Token},
	{"run --password «swordfish»", Password},
	{"pay with «4111 1111 1111 1111» 123", Card},
	{"«3782-822463-10005».", Card},
	{"card «5555555555554444»", Card},
}

var harmless = []string{
	"I forgot my password", "I forgot my password. Reset it?", "My password is wrong.", "the password is too short",
	"password: it must be long", "password reset, password manager 1Password", "The secret is butter. The key is under the mat.",
	"Fixed the token bug in 9fceb02d0ae598e95dc970b74767f19372d61af8", "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
	"primary key 123e4567-e89b-12d3-a456-426614174000", "sk-learn-compatible-estimators", "max_tokens=4096 key=value",
	"password = os.environ['X']", "password=${DB_PASSWORD}", "postgres://app:$PASSWORD@db", "def f(password: str)",
	"http://example.com:8080/pkg@v1", "ssh://git@example.com:22/repo", "order 4111 1111 1111 1112", "at 1700000000000004",
	"pi is 3.4111111111111111", "-----BEGIN PUBLIC KEY-----", "密码 不是 秘密", "Basic understanding of key-value-store-internals",
}

func builtin() *Redactor { return &Redactor{} }

func TestSecretsAreTakenOut(t *testing.T) {
	for _, c := range secrets {
		before, rest, _ := strings.Cut(c[0], "«")
		secret, after, _ := strings.Cut(rest, "»")
		counts, want := Counts{}, before+"[redacted:"+c[1]+"]"+after
		if got := builtin().Text(before+secret+after, counts); got != want || counts[c[1]] != 1 || len(counts) != 1 {
			t.Errorf("%q became %q, counted as %v", c[0], got, counts)
		}
		if again := builtin().Text(want, nil); again != want {
			t.Errorf("%q was redacted again, to %q", want, again)
		}
	}
}

func TestPasswordsOnCommandLines(t *testing.T) {
	marked := regexp.MustCompile("«(.*?)»")
	for _, c := range []string{
		"curl -u wren:«OtterLantern42» https://example.com", "curl -sSu 'wren:«otter lantern»' x", "curl -uwren:«otter» x",
		"curl --user=wren:«a:b@c» -U proxy:«otter» x", "curl -u wren:'«Otter!42»' x", "try it using -u wren:«OtterLantern42».",
		"curl -X POST 'http://x/?a=1&b=2' \\\n  -H \"Accept: a; b\" \\\n  -u wren:«otter»", "curl.exe -u wren:«otter» x",
		`{"command":"curl -u \"wren:«otter»\" x\nls"}`, `{"command":"mysql -p«otter»\nls"}`, `["mysql", "-u", "root", "-p«otter»"]`, `["sshpass", "-p", "«otter»"]`,
		"mysql -p«OtterLantern42»", "run `mysqldump -u me -p«ott$er» shop`, ok?", "/usr/bin/mysql -h db -p'«otter 42»' -P3306", "mysql -p«123456»",
		"docker exec -it mysql mysql -uroot -p«root» -e 'select 1'", `ssh db "mariadb -p«otter»"`, "7z x -p«otter» a.7z", "unzip -P «otter» a.zip",
		"sshpass -p «otter» ssh -p 2222 db 'mysql -p«lantern»'", "redis-cli -h mysql -a «otter» ping", "run redis-cli -a «otter» and it works",
		"docker login -u wren -p «otter» example.com", "az login -u a -p «Otter42»", "mongosh -u a -p «otter» --port 1", "sqlcmd -S db -U sa -P «Otter!42»",
		"ldapsearch -x -D cn=admin -w «otter» -b dc=x", "smbclient //nas/x -U wren%«otter»", "http -a wren:«otter» example.com", "lftp -u wren,«otter» x",
		"ssh-keygen -t ed25519 -N '«otter»'", "openssl pkcs12 -passin pass:«otter» -passout file:x", "keytool -list -storepass «Otter42»",
		"tool --password «otter» --host x", "tool -password «otter» -v", "tool --db-pass=«otter»", "redis-server --requirepass «Otter42»",
		"htpasswd -bc .htpasswd wren «otter»", "htpasswd -nb wren «otter»", "sqlplus -S scott/«tiger»@db", "xfreerdp /u:wren /p:«otter» /v:x",
		"echo «otter» | sudo -S ls", `echo "«otter»" | docker login -u a --password-stdin`, "echo 'wren:«otter»' | sudo chpasswd",
		"rabbitmqctl add_user wren «otter»", `ConvertTo-SecureString "«otter»" -AsPlainText`, "CREATE USER a IDENTIFIED BY '«otter»';",
		`psql -c "ALTER ROLE a PASSWORD '«otter»'"`, "SSHPASS=«otter» sshpass -e ssh -p 22 x", "PGPASSWORD=«otter» psql -p5432",

		"mysql -u root -p shop", "mysql -p < dump.sql", "`mysql -p` asks, unlike `x`", `{"command":"mysql -p","cwd":"x"}`, `mysql -p"$DB_PASS" -p$pw -p$(cat f)`,
		"mkdir -p Build2024", "ssh -p2222 host", "docker run --name mysql -p3306:3306 mysql", "docker run --name mongo -p 27017:27017 mongo",
		"docker run -u 1000:1000 --user www-data:www-data -u app:staff x", "docker login && docker run -p 8080 x", "mongosh x; mkdir -p out",
		"I use mongosh and then mkdir -p build", "mysql is up.\ngcc -pthread", `mysql -e "select a -price"`, "find /var/lib/mysql -print",
		"curl -u wren https://x:8443", "curl -u user:password x", "curl -u $USER:$TOKEN x", "curl -u <user>:<secret>", "curl x | sort -u a:b", "git push -u origin a:b",
		"the redis-cli -a option", "sshpass -p takes the password", "the --password flag is unsafe", "ffmpeg -pass 1 -i x", "psql --no-password db2 -h x",
		"echo hello | sudo tee x", "echo $PW | sudo -S ls", "htpasswd -c .htpasswd wren", "ssh-keygen -N '' -f key", "fix login using mkdir -p tmp", "unzip -p a.zip x",
	} {
		want := marked.ReplaceAllString(c, "[redacted:password]")
		if got := builtin().Text(marked.ReplaceAllString(c, "$1"), nil); got != want {
			t.Errorf("%q became %q", c, got)
		}
		if again := builtin().Text(want, nil); again != want {
			t.Errorf("%q was redacted again, to %q", want, again)
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, s := range harmless {
		if got := builtin().Text(s, nil); got != s {
			t.Errorf("%q became %q", s, got)
		}
	}
}

func TestOperatorPatterns(t *testing.T) {
	r, err := New([]string{`EMP-\d+`, `\d+-X`, `token`})
	if err != nil {
		t.Fatal(err)
	}
	want := "[redacted:custom] has [redacted:token]"
	for _, s := range []string{"EMP-12-X has ghp_" + noise, want} {
		if got := r.Text(s, nil); got != want {
			t.Errorf("%q became %q", s, got)
		}
	}
	for _, bad := range []string{`(`, `a*`} {
		if _, err := New([]string{bad}); err == nil {
			t.Errorf("pattern %q was accepted", bad)
		}
	}
}

func TestEveryFieldOfAMessage(t *testing.T) {
	token := "ghp_" + noise
	in := memory.Message{
		ID: "4111111111111111", Text: token, Speaker: token, Action: token, Outcome: token, Tags: []string{token},
		Metadata: map[string]any{
			"db": map[string]string{"password": "plain"}, "list": []any{token, 7.5}, "card": int64(4111111111111111),
			token: true, "api_key": "abcdefgh", "sort_key": "by surname",
		},
	}
	original, _ := json.Marshal(in)
	const gone = "[redacted:token]"
	want := memory.Message{
		ID: in.ID, Text: gone, Speaker: gone, Action: gone, Outcome: gone, Tags: []string{gone},
		Metadata: map[string]any{
			"db": map[string]any{"password": "[redacted:password]"}, "list": []any{gone, 7.5}, "card": "[redacted:card]",
			gone: true, "api_key": gone, "sort_key": "by surname",
		},
	}
	got, err := builtin().Message(in, nil)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, difference %s", err, diff)
	}
	if now, _ := json.Marshal(in); string(now) != string(original) {
		t.Error("the caller's message was changed")
	}

	cycle := map[string]any{}
	cycle["self"] = cycle
	for _, bad := range []memory.Message{{Session: token}, {Project: "https://ana:hunter@example.com/r"}, {Metadata: cycle}} {
		if _, err := builtin().Message(bad, nil); !errors.Is(err, memory.ErrInvalid) || strings.Contains(err.Error(), noise) {
			t.Errorf("got error %v", err)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, c := range secrets {
		f.Add(strings.NewReplacer("«", "", "»", "").Replace(c[0]))
	}
	for _, s := range harmless {
		f.Add(s)
	}
	f.Add(`curl -H "a" \` + "\n" + `-su 'a:b' x; mysql -p\"y\" | echo z | sudo -S --pass=pass:w`)
	f.Fuzz(func(t *testing.T, s string) {
		counts := Counts{}
		if got := builtin().Text(s, counts); (got == s) != (len(counts) == 0) {
			t.Fatalf("%q became %q, counted as %v", s, got, counts)
		}
		if got := builtin().Text(s+"\n\nghp_"+noise+"x", nil); strings.HasSuffix(got, noise+"x") {
			t.Fatalf("a token after %q was kept", s)
		}
	})
}

func BenchmarkText(b *testing.B) {
	text := "Thanks! I went to the pottery class last Friday with my sister, and we made a bowl that I really like."
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		builtin().Text(text, nil)
	}
}

// BenchmarkNestedNames is the worst case: every word is a name inside another's value.
func BenchmarkNestedNames(b *testing.B) {
	text := strings.Repeat("key=", 1<<14)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		builtin().Text(text, nil)
	}
}
