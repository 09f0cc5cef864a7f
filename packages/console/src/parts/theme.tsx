import { useLayoutEffect, useState } from 'preact/hooks'

const KEY = 'tidewire:theme'

export function ThemePicker() {
  const [theme, setTheme] = useState(localStorage.getItem(KEY) ?? 'auto')
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme
    localStorage.setItem(KEY, theme)
  }, [theme])
  return (
    <select aria-label="Theme" value={theme} onChange={(event) => setTheme(event.currentTarget.value)}>
      <option value="auto">Auto</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  )
}
