// Package redis keeps working memory in Redis, which expires it. Give a [Store]
// to the engine as Config.Working.
package redis

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/rem-rag/remrag/internal/store/servers"
)

// A Store is a working.Store. Each session is one key with a time to live,
// NAMESPACE:{USER}:session:NAME, and NAMESPACE:{USER}:sessions lists them.
type Store struct {
	client    *redis.Client
	namespace string
}

// New reads a URL such as redis://:password@host:6379/0, or rediss:// for TLS.
// It connects on first use. A blank namespace is "remrag".
func New(url, namespace string) (*Store, error) {
	namespace, err := servers.Namespace(namespace)
	if err != nil {
		return nil, err
	}
	if _, err := servers.ParseURL("redis-url", url, "redis", "rediss"); err != nil {
		return nil, err
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, servers.BadURL("redis-url", "redis")
	}
	options.ContextTimeoutEnabled = true
	// Repeating a write whose reply was lost could apply it twice.
	options.MaxRetries, options.DialerRetries = -1, 1
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &Store{client: redis.NewClient(options), namespace: namespace}, nil
}

// Close closes the connections. Close the engine first.
func (s *Store) Close() error { return s.client.Close() }

func (s *Store) listKey(user int64) string { return fmt.Sprintf("%s:{%d}:sessions", s.namespace, user) }

func (s *Store) prefix(user int64) string { return fmt.Sprintf("%s:{%d}:session:", s.namespace, user) }

// A stored value starts with its expiry in Unix microseconds, so that the
// caller's clock decides, as it does in the embedded store.
const expiryBytes = 8

// load returns what is stored for a session, and the value in it unless that has expired.
func (s *Store) load(ctx context.Context, key string, now time.Time) (stored, value []byte, err error) {
	stored, err = s.client.Get(ctx, key).Bytes()
	if err != nil && !errors.Is(err, redis.Nil) {
		return nil, nil, explain(err)
	}
	if len(stored) >= expiryBytes && int64(binary.BigEndian.Uint64(stored)) > now.UnixMicro() {
		value = append([]byte{}, stored[expiryBytes:]...)
	}
	return stored, value, nil
}

// Load returns a session's value, or nil if there is none or it has expired by now.
func (s *Store) Load(ctx context.Context, user int64, session string, now time.Time) ([]byte, error) {
	_, value, err := s.load(ctx, s.prefix(user)+session, now)
	return value, err
}

// swap replaces a session that still holds what was read, and keeps the list in step.
const swap = `
local key, list = KEYS[1], KEYS[2]
local old, new, name, now, expires, ttl, prefix = unpack(ARGV)
if (redis.call('GET', key) or '') ~= old then return 0 end
for _, expired in ipairs(redis.call('ZRANGEBYSCORE', list, '-inf', now, 'LIMIT', 0, 100)) do
	redis.call('DEL', prefix .. expired)
	redis.call('ZREM', list, expired)
end
if new == '' then
	redis.call('DEL', key)
	redis.call('ZREM', list, name)
	return 1
end
redis.call('SET', key, new, 'PX', ttl)
redis.call('ZADD', list, expires, name)
if redis.call('PTTL', list) < tonumber(ttl) then redis.call('PEXPIRE', list, ttl) end
return 1`

// Update atomically replaces a session's value with what change makes of it.
// It calls change again if another writer came between.
func (s *Store) Update(ctx context.Context, user int64, session string, now time.Time, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	key, expires := s.prefix(user)+session, now.Add(ttl).UnixMicro()
	for {
		old, value, err := s.load(ctx, key, now)
		if err == nil {
			value, err = change(value)
		}
		if err != nil {
			return err
		}
		if value != nil {
			value = append(binary.BigEndian.AppendUint64(nil, uint64(expires)), value...)
		}
		swapped, err := s.client.Eval(ctx, swap, []string{key, s.listKey(user)},
			old, value, session, now.UnixMicro(), expires, max(1, ttl.Milliseconds()), s.prefix(user)).Bool()
		if err != nil || swapped {
			return explain(err)
		}
	}
}

// Sessions lists the user's sessions that have not expired by now.
func (s *Store) Sessions(ctx context.Context, user int64, now time.Time) ([]string, error) {
	after := "(" + strconv.FormatInt(now.UnixMicro(), 10)
	names, err := s.client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: s.listKey(user), Start: after, Stop: "+inf", ByScore: true}).Result()
	return names, explain(err)
}

const drop = `
for _, name in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do redis.call('DEL', ARGV[1] .. name) end
return redis.call('DEL', KEYS[1])`

// scanPage is how many keys Redis looks at for one request of a scan.
const scanPage = 2000

// Drop deletes every session of a user. Redis may have evicted their list, so
// it then scans the database for those that the list does not name.
func (s *Store) Drop(ctx context.Context, user int64) error {
	err := s.client.Eval(ctx, drop, []string{s.listKey(user)}, s.prefix(user)).Err()
	if err != nil {
		return explain(err)
	}
	unlisted := s.client.Scan(ctx, 0, s.prefix(user)+"*", scanPage).Iterator()
	for key := range unlisted.Vals(ctx) {
		if err := s.client.Del(ctx, key).Err(); err != nil {
			return explain(err)
		}
	}
	return explain(unlisted.Err())
}

func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case redis.IsAuthError(err) || redis.IsPermissionError(err):
		return servers.Refused("Redis")
	}
	return servers.Unreachable("Redis", err)
}
