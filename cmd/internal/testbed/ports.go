package testbed

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
)

// These are below the ports that the system hands out. Any other test's connection could take one of
// those before its server starts, or while it restarts.
const firstPort, lastPort, blockSize = 10000, 30000, 100

// Other test programs run at the same time. Each keeps a block of ports for itself, by listening on the first for as long as it runs.
var ports struct {
	sync.Mutex
	next   int
	blocks []net.Listener
}

// FreeAddresses returns loopback addresses on which nothing listens, and that no test program is given again while this one runs.
func FreeAddresses(count int) (addresses []string, err error) {
	ports.Lock()
	defer ports.Unlock()
	// A program that was started meanwhile would hold the trial's socket for a moment after it is closed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for ; len(addresses) < count; ports.next++ {
		if firstPort+ports.next >= lastPort {
			return nil, errors.New("no free port is left")
		}
		address := fmt.Sprint("127.0.0.1:", firstPort+ports.next)
		listener, err := net.Listen("tcp", address)
		startsBlock := ports.next%blockSize == 0
		switch {
		case startsBlock && err != nil:
			ports.next += blockSize - 1
		case startsBlock:
			ports.blocks = append(ports.blocks, listener)
		case err == nil && listener.Close() == nil:
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}
