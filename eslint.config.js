import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';
import noImportCycles from './scripts/no-import-cycles.js';

/** A folder imports only from the rows below its own. */
const LAYERS = [
  ['cli'],
  ['dashboard'],
  ['runtime'],
  ['workflows'],
  ['activities'],
  ['analysis'],
  ['engines', 'tasks', 'db', 'artifacts'],
  ['spec'],
  ['stages'],
  ['methods'],
  ['system'],
];

/** Workflow code is replayed in a sandbox: it may know the types of other folders, but run none of them. */
const WORKFLOW_SANDBOX = [
  { regex: '^\\.\\./', allowTypeImports: true, message: 'Workflows take only types from other folders.' },
  { regex: '^node:', message: 'Workflows must be deterministic: do this in an activity.' },
];

const BROWSER_ONLY = {
  regex: `^node:|^(\\.\\./)+(api\\.js$|(reads|${LAYERS.flat().join('|')})/)`,
  allowTypeImports: true,
  message:
    'The page runs in a browser. It may import the types of the server, but of its code only links.ts and typed.ts.',
};

function importRule(folder, row) {
  const forbidden = LAYERS.slice(0, row + 1)
    .flat()
    .filter((other) => other !== folder);
  const upward = {
    regex: `^(\\.\\./)+(${forbidden.join('|')})/`,
    // A stage is handed its task and its models, so it knows their types and runs none of their code.
    allowTypeImports: folder === 'stages',
    message: `${folder}/ imports only from the layers below it (docs/architecture.md).`,
  };
  const patterns = [...(row > 0 ? [upward] : []), ...(folder === 'workflows' ? WORKFLOW_SANDBOX : [])];
  return {
    files: [`${folder}/**/*.ts`],
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] },
  };
}

export default defineConfig(
  { ignores: ['dist', '.venv', '.tools', '.cohort'] },
  { languageOptions: { globals: globals.node } },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    files: ['index.ts', `{${LAYERS.flat().join()}}/**/*.{ts,tsx}`],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { cohort: { rules: { 'no-import-cycles': noImportCycles } } },
    rules: {
      'cohort/no-import-cycles': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
      '@typescript-eslint/no-non-null-assertion': 'error',
    },
  },
  { rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] } },
  LAYERS.flatMap((folders, row) => folders.map((folder) => importRule(folder, row))),
  {
    files: ['dashboard/page/**/*.{ts,tsx}'],
    rules: {
      '@typescript-eslint/no-restricted-imports': ['error', { patterns: [BROWSER_ONLY] }],
      // The server's types bring Node's with them.
      'no-restricted-globals': ['error', 'process', 'Buffer', 'setImmediate'],
    },
  },
  {
    // The page's types are inferred from what these return.
    files: ['dashboard/api.ts', 'dashboard/reads/*.ts'],
    rules: { '@typescript-eslint/explicit-function-return-type': 'off' },
  },
);
