//go:build linux

package launcher

import (
	"net"
	"sync/atomic"
)

// link stands for the network, and for a Service, between servers and their storage.
type link struct {
	address string
	// target is where new connections lead.
	target atomic.Value
	// While isCut is set, a connection that is used goes silent for good. Neither end hears of it.
	isCut atomic.Bool
}

func (c *cluster) newLink(target string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	c.Cleanup(func() { listener.Close() })
	l := &link{address: listener.Addr().String()}
	l.target.Store(target)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", l.target.Load().(string))
			if err != nil {
				near.Close()
				continue
			}
			go l.pass(near, far, c.Context().Done())
			go l.pass(far, near, c.Context().Done())
		}
	}()
	return l
}

func (l *link) pass(from, to net.Conn, end <-chan struct{}) {
	defer to.Close()
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if l.isCut.Load() {
			<-end
			return
		}
		if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
