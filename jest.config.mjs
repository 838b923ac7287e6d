import { readFileSync } from 'node:fs';

const { paths } = JSON.parse(readFileSync(new URL('tsconfig.base.json', import.meta.url), 'utf8')).compilerOptions;

export default {
  roots: ['libs', 'services', 'cli', 'e2e', 'tools'],
  testMatch: ['**/*.spec.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': '@swc/jest' },
  moduleNameMapper: {
    ...Object.fromEntries(Object.entries(paths).map(([name, [path]]) => [`^${name}$`, `<rootDir>/${path}`])),
    '^\\./gen/index\\.js$': '<rootDir>/e2e/support/kubeconfig-only.mjs',
  },
  // These have commands of their own, which override this setting.
  testPathIgnorePatterns: [
    '/node_modules/',
    '<rootDir>/e2e/(deploy|diagnosis|html|interop|ledger|operators|package|platform|pods|previews)/',
  ],
  testEnvironment: '<rootDir>/e2e/support/environment.mjs',
  testSequencer: '<rootDir>/e2e/support/sequencer.mjs',
  testTimeout: 120_000,
  maxWorkers: 3,
  maxConcurrency: 8,
};
