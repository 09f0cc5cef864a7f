import { defineConfig } from '@playwright/test'
import { findProgram, CHROMIUM } from './scripts/programs.js'

export default defineConfig({
  testDir: 'e2e',
  testMatch: '**/*.spec.js',
  retries: 0,
  forbidOnly: true,
  // Each test starts several processes of its own.
  workers: 2,
  timeout: 90_000,
  expect: { timeout: 30_000 },
  reporter: 'list',
  use: { launchOptions: { executablePath: findProgram(CHROMIUM) } },
})
