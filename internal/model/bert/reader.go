package bert

import (
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/bert/kernel"
	"github.com/rem-rag/remrag/internal/model/bert/safetensors"
)

// A reader reads tensors. After its first failure, which it keeps in err, it returns zeros.
type reader struct {
	file    *safetensors.File
	adapter *reader // nil unless the linear layers are adapted
	rank    int     // of an adapter's matrices
	prefix  string
	scratch []float32
	err     error
}

func (r *reader) tensor(name string, shape ...int) (t safetensors.Tensor) {
	if r.err == nil {
		t, r.err = r.file.Tensor(r.prefix+name, shape...)
	}
	return t
}

func (r *reader) read(dst []float32, name string, shape ...int) {
	if t := r.tensor(name, shape...); r.err == nil {
		r.err = t.Read(dst, 0)
	}
}

func (r *reader) floats(name string, shape ...int) []float32 {
	size := 1
	for _, n := range shape {
		size *= n
	}
	values := kernel.Aligned[float32](size)
	r.read(values, name, shape...)
	return values
}

func (r *reader) norm(name string) norm {
	return norm{r.floats(name+".weight", Width), r.floats(name+".bias", Width)}
}

// parameters returns a linear layer as stored. The weights are valid until the next call.
func (r *reader) parameters(s linearSpec) (weights, bias []float32) {
	size := s.in * s.out
	r.scratch = slices.Grow(r.scratch[:0], s.in*s.outputs())
	weights, bias = r.scratch[:s.in*s.outputs()], make([]float32, s.outputs())
	for i, name := range s.names {
		r.read(weights[i*size:][:size], name+".weight", s.out, s.in)
		r.read(bias[i*s.out:][:s.out], name+".bias", s.out)
		if r.adapter != nil && r.err == nil {
			r.err = r.adapter.addUpdate(weights[i*size:][:size], name, s.in, s.out)
		}
	}
	return weights, bias
}

func (r *reader) floatLinear(s linearSpec) linear {
	return linear{float: kernel.PackFloat(r.parameters(s))}
}

func (r *reader) linears(specs []linearSpec, opts Options) []linear {
	if opts.Int8 {
		return r.int8Linears(specs, opts.CacheDir)
	}
	return each.Map(specs, r.floatLinear)
}

func (r *reader) int8Linears(specs []linearSpec, cacheDir string) []linear {
	size := each.Sum(specs, func(s linearSpec) int { return kernel.Int8Size(s.in, s.outputs()) })
	storage := kernel.Aligned[byte](size)
	cached := readCache(cacheDir, storage)
	linears := make([]linear, len(specs))
	rest := storage
	for i, s := range specs {
		if !cached {
			weights, bias := r.parameters(s)
			kernel.PackInt8(rest, weights, bias)
		}
		linears[i].int8 = kernel.Int8View(rest, s.in, s.outputs())
		rest = rest[kernel.Int8Size(s.in, s.outputs()):]
	}
	if !cached && r.err == nil {
		_ = writeCache(cacheDir, storage) // without it, the next start is only slower
	}
	return linears
}
