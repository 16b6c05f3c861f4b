// No extension: Jest loads this file without its moduleNameMapper.
import { ensureRedisBinary } from './binary';

/** Jest's `globalSetup`: installs Redis, if need be, before the workers start. */
export default function globalSetup(): void {
  ensureRedisBinary();
}
