import type { Config } from 'jest';

const config: Config = {
  roots: ['<rootDir>/packages'],
  testMatch: ['**/*.test.ts'],
  testTimeout: 30_000,
  transform: {
    '\\.[jt]s$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }],
    '\\.lua$': '<rootDir>/scripts/lua-transform.cjs',
  },
  transformIgnorePatterns: ['/node_modules/(?!p-defer/)'],
  moduleNameMapper: {
    '^keyhold$': '<rootDir>/packages/core/src/index.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
};

export default config;
