import { expect, onTestFinished, test } from 'vitest'
import { createGateway } from '../../index.js'

test.each(['/console', '/console/'])(
  '%s and its files need no token, and allow nothing foreign',
  async (path) => {
    const gateway = await createGateway({ auth: { apiKey: 'k'.repeat(40) } })
    onTestFinished(() => gateway.close())
    const { url } = await gateway.listen({ port: 0 })

    const page = await fetch(url + path)
    expect(page.headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/)
    const links = [...(await page.text()).matchAll(/(?:href|src)="(\.[^"]+)"/g)]
    const files = await Promise.all(links.map(([, link]) => fetch(new URL(link, page.url))))
    await Promise.all(files.map((file) => file.text()))
    expect(files.map(({ status, headers }) => `${status} ${headers.get('content-type')}`)).toEqual([
      '200 image/svg+xml; charset=utf-8',
      '200 text/css; charset=utf-8',
      '200 text/javascript; charset=utf-8',
    ])
  },
)
