package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"time"
)

// defineFar loads from a database whose every round trip is slow.
func defineFar(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "far.rows", 1_000_000, 1, "rows of each load over a slow link")
	delay := flags.Duration("far.delay", 5*time.Millisecond, "what the link adds to each round trip")
	return func(ctx context.Context, s *stand) error {
		t := newTable(fmt.Sprintf("far: first load by id, with %s added to each round trip to the database, medians of %d runs", *delay, s.runs),
			"database|program|"+figuresHeader+"|against the release")
		defer t.print()
		return s.eachDatabase(ctx, *rows, func(d filled) (err error) {
			link, err := openLink(d.Address(), *delay)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, link.Close()) }()
			far := *d.Database
			far.Port = link.port()
			released := job{db: &far, table: "orders", mode: modeID, rows: *rows, binary: s.release}
			entrants := []*entrant{released.as("release")}
			for _, connections := range []string{"1", "4"} {
				j := job{db: &far, table: "orders", mode: modeID, rows: *rows, connector: []string{"load.connections", connections}}
				entrants = append(entrants, j.as("load.connections="+connections))
			}
			if err := s.takeTurns(ctx, entrants...); err != nil {
				return err
			}
			for _, e := range entrants {
				t.row("%s|%s|%s|%.2f", d.product, e.name, e.figures(), e.rate()/entrants[0].rate())
			}
			return nil
		})
	}
}

// link forwards connections, and holds back all that clients send. They end with their workers.
type link struct{ net.Listener }

func openLink(target string, delay time.Duration) (link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return link{}, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, target, delay)
		}
	}()
	return link{listener}, nil
}

func (l link) port() int { return l.Addr().(*net.TCPAddr).Port } //nolint:forcetypeassert // It listens on TCP.

// forward ends when either side does. The client then sees any fault as a lost connection.
func forward(client net.Conn, target string, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	type parcel struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan parcel, 1024)
	go func() {
		defer close(underWay)
		buffer := make([]byte, 64<<10)
		for {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			underWay <- parcel{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
		}
	}()
	go func() {
		defer server.Close()
		for p := range underWay {
			time.Sleep(time.Until(p.due))
			_, _ = server.Write(p.data)
		}
	}()
	_, _ = io.Copy(client, server)
}
