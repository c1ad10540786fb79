package main

import "testing"

func TestAnnotationIsOneEscapedLine(t *testing.T) {
	equal(t, errorAnnotation("a: b, 1%", "100%0A\r\n::warning::x, y"), "::error title=a%3A b%2C 1%25::100%250A%0D%0A::warning::x, y")
}
