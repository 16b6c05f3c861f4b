import { createHook } from 'node:async_hooks';

type Timer = NodeJS.Timeout & { _destroyed: boolean };

/** Follows the timers that are set from now on. Node's own list of active resources leaves out unreferenced ones. */
export function watchTimers(): () => NodeJS.Timeout[] {
  let timers: Timer[] = [];
  const live = () => (timers = timers.filter((timer) => !timer._destroyed));
  setInterval(live, 1000).unref();
  createHook({
    init(_id, type, _trigger, resource) {
      if (type === 'Timeout') timers.push(resource as Timer);
    },
  }).enable();
  return live;
}
