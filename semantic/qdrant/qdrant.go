// Package qdrant answers the vector search from Qdrant. Give an [Index] to the
// engine as Config.Vectors.
package qdrant

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/qdrant/go-client/qdrant"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rem-rag/remrag/internal/store/servers"
	"github.com/rem-rag/remrag/memory"
)

// An Index is a semantic.Server: one collection, with a point for each passage
// of every user. Points hold no message text.
type Index struct {
	client     *qdrant.GrpcClient
	collection string
}

// New reads a URL such as http://:apikey@host:6334, or https:// for TLS. The
// port is that of gRPC. It connects on first use. The collection is named
// namespace, or "remrag" if that is blank.
func New(url, namespace string) (*Index, error) {
	collection, err := servers.Namespace(namespace)
	if err != nil {
		return nil, err
	}
	u, err := servers.ParseURL("qdrant-url", url, "http", "https")
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(cmp.Or(u.Port(), "6334"))
	if err != nil {
		return nil, servers.BadURL("qdrant-url", "http")
	}
	password, _ := u.User.Password()
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second
	client, err := qdrant.NewGrpcClient(&qdrant.Config{
		Host: strings.TrimSuffix(u.Host, ":"+u.Port()), Port: port, UseTLS: u.Scheme == "https",
		SkipCompatibilityCheck: true, // it would wait for a server that is down
		KeepAliveTimeout:       20,
		GrpcOptions: []grpc.DialOption{
			grpc.WithChainUnaryInterceptor(withKey(cmp.Or(password, u.User.Username()))),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
			grpc.WithDisableServiceConfig(),
		},
	})
	if err != nil {
		return nil, servers.BadURL("qdrant-url", "http")
	}
	return &Index{client: client, collection: collection}, nil
}

// withKey sends the API key. The client's own option would log past the engine's logger.
func withKey(key string) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if key != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "api-key", key)
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
}

// Close closes the connection. Close the engine first.
func (x *Index) Close() error { return x.client.Close() }

// The fields of a point's payload.
const (
	tenantField  = "tenant"
	userField    = "user"
	keyField     = "key"
	startField   = "start"
	endField     = "end"
	timeField    = "at" // Unix microseconds, which are exact in a range's float64 until 2255
	projectField = "project"
	tagsField    = "tags"
)

var indexedFields = []struct {
	name string
	kind qdrant.FieldType
}{
	{userField, qdrant.FieldType_FieldTypeKeyword},
	{tenantField, qdrant.FieldType_FieldTypeKeyword},
	{keyField, qdrant.FieldType_FieldTypeInteger},
	{timeField, qdrant.FieldType_FieldTypeInteger},
	{projectField, qdrant.FieldType_FieldTypeKeyword},
	{tagsField, qdrant.FieldType_FieldTypeKeyword},
}

// Width returns that of the collection's vectors, or 0 if it is missing or unfinished.
func (x *Index) Width(ctx context.Context) (int, error) {
	reply, err := x.client.Collections().Get(ctx, &qdrant.GetCollectionInfoRequest{CollectionName: x.collection})
	if err != nil {
		return 0, explain(ignore(err, codes.NotFound))
	}
	for _, field := range indexedFields {
		if reply.GetResult().GetPayloadSchema()[field.name] == nil {
			return 0, nil
		}
	}
	return int(reply.GetResult().GetConfig().GetParams().GetVectorsConfig().GetParams().GetSize()), nil
}

// Create makes the collection and its payload indexes, or finishes doing so.
func (x *Index) Create(ctx context.Context, width int) error {
	_, err := x.client.Collections().Create(ctx, &qdrant.CreateCollection{
		CollectionName: x.collection,
		VectorsConfig:  qdrant.NewVectorsConfig(&qdrant.VectorParams{Size: uint64(width), Distance: qdrant.Distance_Cosine, OnDisk: new(true)}),
		// A search is exact and covers one user, so an HNSW graph would only cost.
		HnswConfig: &qdrant.HnswConfigDiff{M: new(uint64(0))},
	})
	if err := ignore(err, codes.AlreadyExists); err != nil {
		return explain(err)
	}
	for _, field := range indexedFields {
		request := &qdrant.CreateFieldIndexCollection{CollectionName: x.collection, FieldName: field.name, FieldType: &field.kind, Wait: new(true)}
		if field.name == userField {
			// This keeps each user's points together on disk.
			request.FieldIndexParams = qdrant.NewPayloadIndexParamsKeyword(&qdrant.KeywordIndexParams{IsTenant: new(true)})
		}
		if _, err := x.client.Points().CreateFieldIndex(ctx, request); err != nil {
			return explain(err)
		}
	}
	return nil
}

// Destroy removes the collection.
func (x *Index) Destroy(ctx context.Context) error {
	_, err := x.client.Collections().Delete(ctx, &qdrant.DeleteCollection{CollectionName: x.collection})
	return explain(ignore(err, codes.NotFound))
}

func ignore(err error, code codes.Code) error {
	if status.Code(err) == code {
		return nil
	}
	return err
}

func explain(err error) error {
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.NotFound:
		return fmt.Errorf("the Qdrant collection is %w; run `remrag rebuild`", memory.ErrNotFound)
	case codes.Unauthenticated, codes.PermissionDenied:
		return servers.Refused("Qdrant")
	case codes.InvalidArgument:
		return fmt.Errorf("a request to Qdrant was refused; run `remrag rebuild` (%w)", err)
	}
	return servers.Unreachable("Qdrant", err)
}
