import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

// The CLI's imports, static or dynamic, that match `path` are errors.
const forbid = (path, message) => ({
  selector: `:matches(ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration)[source.value=${path}]`,
  message,
});
const NO_COMMANDS = forbid(/\bcommands\W/, 'A command imports its implementation, never the other way round.');
const NO_SERVICES = forbid(
  /^@tenure.(watcher|namespace|finalizer|tenant-status|pv-label)\b/,
  'Only the registry loads a service. Move what a command needs into a library.',
);
const NO_SANDBOX = forbid('"@tenure/sandbox"', 'Only the demo may load the sandbox.');

// The boundary rule reads Nx's project graph, which `npm run lint` and Nx's targets compute first.
export default defineConfig(
  { ignores: ['**/dist', '.nx', '.faults', 'bench-results', 'coverage'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    plugins: { '@nx': nx },
    rules: {
      eqeqeq: 'error',
      'no-undef': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@nx/enforce-module-boundaries': [
        'error',
        {
          allow: [
            '../../package.json',
            '../../../package.json',
            '@tenure/cli/html',
            '@tenure/cli/registry',
            '@tenure/cli/teardown',
          ],
          // The command loads code lazily to start fast, so a library may be imported both statically and dynamically.
          checkDynamicDependenciesExceptions: ['@tenure/.*'],
          depConstraints: [
            { sourceTag: 'type:lib', onlyDependOnLibsWithTags: ['type:lib'] },
            { sourceTag: 'type:service', onlyDependOnLibsWithTags: ['type:lib'] },
            { sourceTag: 'type:app', onlyDependOnLibsWithTags: ['type:lib', 'type:service'] },
          ],
        },
      ],
    },
  },
  {
    files: ['{libs,services}/*/src/**/*.ts', 'cli/src/**/*.ts'],
    ignores: ['**/*.spec.ts'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      '@typescript-eslint/no-confusing-void-expression': 'off',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  { files: ['cli/src/**'], rules: { 'no-restricted-syntax': ['error', NO_COMMANDS, NO_SANDBOX, NO_SERVICES] } },
  { files: ['cli/src/registry.ts'], rules: { 'no-restricted-syntax': ['error', NO_COMMANDS, NO_SANDBOX] } },
  { files: ['cli/src/demo/**'], rules: { 'no-restricted-syntax': ['error', NO_COMMANDS, NO_SERVICES] } },
  { files: ['cli/src/main.ts'], rules: { 'no-restricted-syntax': ['error', NO_SANDBOX, NO_SERVICES] } },
);
