package provision

import (
	"fmt"
	"html"
	"math/rand/v2"
	"strings"
	"time"
)

// A relay with no name or site of its own gets a small firm's. That defeats a
// list of known names and pages, and not someone who has read this file.

var (
	places = strings.Fields(`alder amber arbor aspen basalt beacon birch bramble briar brook canyon cedar cinder clover cobalt
		copper coral cove cypress delta dune elm ember fable fern field fjord flint garnet glen granite grove harbor hazel heath
		heron hollow indigo ivy juniper lantern larch laurel linden maple marble meadow mesa moss north oak ochre orchard otter
		pebble pine prairie quarry reed ridge river rowan sable sage slate sparrow spruce summit thistle timber vale willow wren`)
	suffixes = strings.Fields(`bank bay bridge croft dale ford gate haven hill lane leaf line mill moor park point side stone view wood`)
	trades   = strings.Fields(`atelier bakery bindery books ceramics cycles design florist framing gallery gardens interiors joinery
		kitchen landscapes lighting outfitters pottery press prints roasters signs studio supply textiles tiles travel workshop`)
	hostLabels = strings.Fields(`www www www app cdn docs media my portal shop static`)
	topLevels  = strings.Fields(`com com com net org co eu info`)

	greetings = []string{
		"Our new website is on its way.", "We are making a few changes here.", "This site is being rebuilt.",
		"Thank you for stopping by.", "Something new is coming soon.", "We have moved to a new home.",
		"The online catalogue is being updated.", "Welcome. There is not much to see yet.",
	}
	details = []string{
		"Please check back in a few weeks.", "Existing orders are not affected.", "We are open as usual in the meantime.",
		"Customers can reach us in the usual way.", "Visits are by appointment only.", "We are not taking new orders at the moment.",
		"Sorry for any inconvenience.", "More details will follow shortly.",
	}
	fonts = []string{"system-ui, sans-serif", "Georgia, serif", "Helvetica, Arial, sans-serif", "Verdana, sans-serif", "Palatino, serif"}
)

func oneOf(random *rand.Rand, items ...string) string { return items[random.IntN(len(items))] }

// inventName returns one of some two million. Nobody looks it up.
func inventName(random *rand.Rand) string {
	firm := oneOf(random, places...) + oneOf(random, suffixes...) + oneOf(random, "", "-") + oneOf(random, trades...)
	return oneOf(random, hostLabels...) + "." + firm + "." + oneOf(random, topLevels...)
}

// inventPage returns a holding page for a name, or for an address.
func inventPage(random *rand.Rand, name string) string {
	title := html.EscapeString(strings.TrimPrefix(name, "www."))
	if isAddress(name) {
		title = oneOf(random, "Welcome", "Home", "Coming soon", "Under construction")
	}
	box := oneOf(random, "main", "section", "article", "div")
	heading := oneOf(random, "h1", "h2")
	lines := []string{
		oneOf(random, "<!DOCTYPE html>", "<!doctype html>"),
		oneOf(random, `<html lang="en">`, `<html lang="en-US">`, `<html lang="en-GB">`, "<html>"),
		"<head>",
		oneOf(random, `<meta charset="utf-8">`, `<meta charset="UTF-8" />`),
		`<meta name="viewport" content="width=device-width, initial-scale=1` + oneOf(random, "", ".0") + `">`,
		"<title>" + title + "</title>",
		"<style>",
		fmt.Sprintf("body { font-family: %s; color: #%06x; background: #%06x; }",
			oneOf(random, fonts...), random.Uint32()&0x3f3f3f, (random.Uint32()&0x0f0f0f)|0xf0f0f0),
		fmt.Sprintf("%s { max-width: %dem; margin: %dvh auto; text-align: %s; }",
			box, 28+random.IntN(20), 8+random.IntN(24), oneOf(random, "left", "center")),
		"</style>", "</head>", "<body>", "<" + box + ">",
		fmt.Sprintf("<%s>%s</%[1]s>", heading, title),
		"<p>" + oneOf(random, greetings...) + oneOf(random, " ", "<br>", "</p><p>") + oneOf(random, details...) + "</p>",
		fmt.Sprintf("<p><small>&copy; %d</small></p>", time.Now().Year()-random.IntN(3)),
		"</" + box + ">", "</body>", "</html>",
	}
	return strings.Join(lines, oneOf(random, "\n", "\n", "")) + "\n"
}
