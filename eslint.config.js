import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import tseslint from 'typescript-eslint';

const CORE = 'packages/core/src';

/** The core's folders, lowest layer first. Each imports only lower layers; top-level files sit with `testing`. */
const LAYERS = [['base'], ['redis'], ['ownership', 'waiting', 'lease', 'protocols'], ['engine'], ['api'], ['testing']];

const ioredisAsTypesOnly = {
  regex: '^ioredis5?(/|$)',
  allowTypeImports: true,
  message: 'Only redis/ may import ioredis other than as types.',
};

function restrictImports(files, patterns) {
  return { files: [files], rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] } };
}

/** One block for each depth of nesting, since the depth decides how many `../` leave the folder. */
function layerRules(folder, level) {
  const lower = LAYERS.slice(0, level).flat();
  return [1, 2, 3].map((depth) =>
    restrictImports(`${CORE}/${folder}/${'*/'.repeat(depth - 1)}*.ts`, [
      {
        // `lua` holds the scripts, beside `src`.
        regex: `^keyhold(/|$)|^(\\.\\./){${depth}}(?!(${[...lower, folder, '\\.\\./lua'].join('|')})/)`,
        message: `${folder}/ may import only ${lower.length > 0 ? `from ${lower.join(', ')}` : 'its own files'}.`,
      },
      ...(folder === 'redis' ? [] : [ioredisAsTypesOnly]),
    ]),
  );
}

export default defineConfig(
  globalIgnores(['**/dist/', '**/target/', '**/coverage/']),
  {
    extends: [js.configs.recommended, tseslint.configs.recommended],
    languageOptions: {
      globals: Object.fromEntries(Object.getOwnPropertyNames(globalThis).map((name) => [name, 'readonly'])),
    },
  },
  {
    files: ['**/*.cjs'],
    languageOptions: { sourceType: 'commonjs', globals: { __dirname: 'readonly', __filename: 'readonly' } },
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
  {
    files: ['packages/*/src/**/*.ts', 'scripts/*.ts'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-non-null-assertion': 'off',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  restrictImports(`${CORE}/**/*.ts`, [ioredisAsTypesOnly]),
  LAYERS.slice(0, -1).flatMap((folders, level) => folders.flatMap((folder) => layerRules(folder, level))),
);
