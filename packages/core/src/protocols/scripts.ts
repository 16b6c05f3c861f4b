import fair from '../../lua/fair.lua';
import holder from '../../lua/holder.lua';
import inspect from '../../lua/inspect.lua';
import latch from '../../lua/latch.lua';
import mutex from '../../lua/mutex.lua';
import readWriteHolds from '../../lua/read-write-holds.lua';
import readWrite from '../../lua/read-write.lua';
import semaphore from '../../lua/semaphore.lua';
import { Script } from '../redis/script.js';

// One script per kind: Redis defines all of a script's functions on every call.
export const MUTEX = new Script(holder, mutex);
export const FAIR = new Script(holder, mutex, fair);
export const READ_WRITE = new Script(readWriteHolds, readWrite);
export const SEMAPHORE = new Script(semaphore);
export const LATCH = new Script(latch);
export const INSPECT = new Script(holder, readWriteHolds, inspect);
