package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"syscall"
)

// These are below the ports that the system hands out. Any other test's connection could take one of
// those before its server starts, or while it restarts.
const firstPort, portCount = 10000, 10000

var (
	portsTaken atomic.Int32
	portOffset = rand.Int32N(portCount) // other test programs run at the same time
)

// FreeAddresses returns loopback addresses on which nothing listens, and none of them twice.
func FreeAddresses(count int) (addresses []string, err error) {
	// A program that was started meanwhile would hold the trial's socket for a moment after it is closed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for tries := 0; len(addresses) < count; tries++ {
		address := fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTaken.Add(1))%portCount)
		listener, err := net.Listen("tcp", address)
		if err == nil {
			addresses, err = append(addresses, address), listener.Close()
		}
		if err != nil && tries > count+100 {
			return nil, err
		}
	}
	return addresses, nil
}
