import { defineConfig } from 'tsup';

export default defineConfig({
  entry: { index: 'src/index.ts', testing: 'src/testing/index.ts' },
  format: ['esm', 'cjs'],
  dts: true,
  // Both entry points share one engine, and so one set of error classes and one async hook.
  splitting: true,
  target: 'node20',
  loader: { '.lua': 'text' },
  // p-defer is ESM only, so the CommonJS build could not require it.
  noExternal: ['p-defer'],
});
