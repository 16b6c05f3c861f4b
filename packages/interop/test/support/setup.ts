// No extensions: Jest loads this file without its moduleNameMapper.
import setUpWorkspace from '../../../../scripts/test-setup';
import { buildJava, REDISSON_VERSIONS } from '../../src/maven';

export default async function setUp() {
  setUpWorkspace();
  for (const version of REDISSON_VERSIONS) await buildJava(version);
}
