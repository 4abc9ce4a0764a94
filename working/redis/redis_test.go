package redis

import (
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/store/servers/servertest"
)

func TestEveryKeyExpiresNativelyAndDropLeavesNone(t *testing.T) {
	s, err := New(servertest.URL(t, servertest.Redis), servertest.Namespace())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	ctx := t.Context()
	for name, ttl := range map[string]time.Duration{"long": time.Hour, "short": time.Minute} {
		if err := s.Update(ctx, 7, name, time.Now(), ttl, func([]byte) ([]byte, error) { return []byte("x"), nil }); err != nil {
			t.Fatal(err)
		}
	}
	for key, want := range map[string]time.Duration{s.prefix(7) + "short": time.Minute, s.prefix(7) + "long": time.Hour, s.listKey(7): time.Hour} {
		if got := s.client.PTTL(ctx, key).Val(); got > want || got < want/2 {
			t.Errorf("%s lives for %s, want %s", key, got, want)
		}
	}
	if err := s.Drop(ctx, 7); err != nil {
		t.Fatal(err)
	}
	if left, err := s.client.Keys(ctx, s.namespace+"*").Result(); err != nil || len(left) > 0 {
		t.Errorf("keys after Drop = %q, %v", left, err)
	}
}

func TestDropFindsSessionsWhoseListWasEvicted(t *testing.T) {
	s, err := New(servertest.URL(t, servertest.Redis), servertest.Namespace())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	ctx := t.Context()
	write := func(user int64, name string) {
		if err := s.Update(ctx, user, name, time.Now(), time.Minute, func([]byte) ([]byte, error) { return []byte("x"), nil }); err != nil {
			t.Fatal(err)
		}
	}
	write(7, "before")
	s.client.Del(ctx, s.listKey(7))
	write(7, "after")
	write(77, "other")
	if err := s.Drop(ctx, 7); err != nil {
		t.Fatal(err)
	}
	if left, err := s.client.Keys(ctx, s.namespace+"*:session:*").Result(); err != nil || len(left) != 1 || left[0] != s.prefix(77)+"other" {
		t.Errorf("sessions after Drop = %q, %v", left, err)
	}
}
