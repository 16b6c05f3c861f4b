export { instrumentLockClient, type InstrumentationOptions } from './instrument.js';
