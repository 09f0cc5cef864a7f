import { expect } from '@playwright/test'

/** The command failed, and said why in one line that matches `pattern`. */
export function expectFailure({ status, stderr }, pattern) {
  expect(stderr).toMatch(/^error: .+\n$/)
  expect(stderr).toMatch(pattern)
  expect(status).toBe(1)
}

export const jsonLines = (text) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))
