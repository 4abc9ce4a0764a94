package consolidation

import (
	"context"

	"github.com/rem-rag/remrag/semantic"
)

// Hindsight lets a later statement replace one that it only put in doubt: if
// feedback called the earlier wrong, or the later was likely and said again on other days.
const (
	hindsightScore    = 0.35
	hindsightRestated = 2
)

func (s *pass) weighDisputes(ctx context.Context) error {
	m, err := s.Minds.Hold(ctx, s.user, semantic.LedgerPart, UsagePart)
	if err != nil {
		return err
	}
	defer m.Release()
	usage := UsagePart.Of(m)
	refuted := func(claim semantic.ClaimRef) bool {
		uses := usage.Uses(claim.Key)
		return uses.Wrong > uses.Used
	}
	var settled, open []semantic.Dispute
	for _, d := range semantic.LedgerPart.Of(m).Views().At(s.now).Disputes() {
		d.Settled = d.Open && !refuted(d.Later) && !usage.Uses(d.Earlier.Key).Pinned &&
			(refuted(d.Earlier) || d.Score >= hindsightScore && d.Restated >= hindsightRestated)
		if d.Settled && len(settled) < MaxListed {
			settled = append(settled, d)
		} else if !d.Settled && len(open) < MaxListed {
			open = append(open, d)
		}
	}
	s.disputes = append(settled, open...)
	return nil
}
