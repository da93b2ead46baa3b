package jdbc

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/outlet"
)

// notices keeps what a mirror cannot read in its status, for as long as that lasts.
type notices struct {
	task *task
	// streams holds one for each name that has ever been shown, and shown what each says at present.
	streams map[string]outlet.Stream
	shown   map[string]notice
}

type notice struct {
	unread
	end context.CancelFunc
}

// show replaces all notices.
func (n *notices) show(ctx context.Context, list []unread) error {
	for name, shown := range n.shown {
		if !slices.ContainsFunc(list, func(u unread) bool { return u.Name == name }) {
			shown.end()
			n.streams[name].Retire()
			delete(n.shown, name)
		}
	}
	for _, u := range list {
		if err := n.add(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

// add shows a notice in place of any of its name.
func (n *notices) add(ctx context.Context, u unread) (err error) {
	stream := n.streams[u.Name]
	switch shown, isShown := n.shown[u.Name]; {
	case isShown && shown.unread == u:
		return nil
	case isShown:
		shown.end()
	case stream != nil:
		_, err = stream.Rewind(ctx)
	default:
		stream, err = n.task.open(u.Name, u.partition())
	}
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	n.streams[u.Name], n.shown[u.Name] = stream, notice{u, end}
	n.task.showUnread(ctx, u, stream)
	return nil
}
