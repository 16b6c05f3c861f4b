export { type JavaBenchOptions, type JavaBenchRun, runJavaBench } from './bench.js';
export { REDISSON_VERSIONS } from './maven.js';
