import fair from '../../lua/fair.lua';
import holder from '../../lua/holder.lua';
import inspect from '../../lua/inspect.lua';
import latch from '../../lua/latch.lua';
import fenced from '../../lua/mutex-fenced.lua';
import update from '../../lua/mutex-update.lua';
import vote from '../../lua/mutex-vote.lua';
import mutex from '../../lua/mutex.lua';
import readWriteHolds from '../../lua/read-write-holds.lua';
import readWrite from '../../lua/read-write.lua';
import semaphore from '../../lua/semaphore.lua';
import time from '../../lua/time.lua';
import { Script } from '../redis/script.js';

// Redis defines all of a script's functions on every call, so each has only what it needs.
// An attempt and its release share a script, so that a hand-over is one call.
export const MUTEX = new Script(holder, mutex);
export const MUTEX_UPDATE = new Script(time, update);
export const FENCED = new Script(holder, mutex, fenced);
export const VOTE = new Script(holder, mutex, vote);
export const FAIR = new Script(time, holder, mutex, fair);
export const READ_WRITE = new Script(time, readWriteHolds, readWrite);
export const SEMAPHORE = new Script(time, semaphore);
export const LATCH = new Script(time, latch);
export const INSPECT = new Script(time, holder, readWriteHolds, inspect);
