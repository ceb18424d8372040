package netwatch

import (
	"context"
	"errors"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/host/route"
)

func openSources() ([]source, error) {
	routes, err := route.NewWatcher()
	if err != nil {
		return nil, err
	}
	return []source{routes.Run, watchSleep}, nil
}

// watchSleep waits on a timer that never fires. The kernel cancels it when the
// wall clock jumps against the monotonic one: on waking, or when it is set.
func watchSleep(ctx context.Context, poke func()) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("timerfd_create", err)
	}
	timer := os.NewFile(uintptr(fd), "timerfd")
	defer timer.Close()
	never, err := unix.TimeToTimespec(time.Now().AddDate(100, 0, 0))
	if err != nil { // time_t has 32 bits
		never = unix.Timespec{Sec: math.MaxInt32}
	}
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, &unix.ItimerSpec{Value: never}, nil); err != nil {
		return os.NewSyscallError("timerfd_settime", err)
	}
	defer context.AfterFunc(ctx, func() { timer.Close() })()
	for {
		// The timer stays registered for the next jump.
		if _, err := timer.Read(make([]byte, 8)); err != nil && !errors.Is(err, unix.ECANCELED) {
			return err
		}
		poke()
	}
}
