"""A test bank of visit notes, written after the search for plans in unknown words was fixed.

Change nothing to suit it. It is invented, by a language model that had seen the code. Its plans run to three sentences,
and some share words with the history. The follow-up notes are those of the other test bank.
"""

import notes_phrasings_fresh

PHRASINGS = notes_phrasings_fresh.PHRASINGS | {
    "opening": (
        "Here for the {yearly|annual} {once-over|wellness visit}.",
        "Came by to go over {the lab slip|his numbers}.",
        "{Sent over|Squeezed in} after a {pharmacy|church} screening.",
    ),
    "frail": (
        "Needs both arms to get out of {the recliner|a chair}.",
        "{Home aide|Niece} comes {mornings|daily} for bathing.",
        "Down {twelve|fifteen} pounds without trying.",
        "Two {tumbles|spills} {on the porch|this winter}.",
        "Winded and unsteady crossing the {parking lot|kitchen}.",
        "{Rollator|Quad cane} {at all times|even indoors}.",
        "Naps most of the day and seldom leaves {the apartment|his room}.",
        "Moved into assisted living in {March|the fall}.",
    ),
    "robust": (
        "{Pickleball|Lap swimming} {three|four} mornings a week.",
        "Shovels his own {driveway|walk} and the neighbor's.",
        "{Hiked|Biked} {the canyon|forty miles} on vacation.",
        "Hops onto the exam table unaided.",
        "Still {coaching|putting in shifts at the hardware store}.",
        "{Reshingled the garage|Built a deck} this summer.",
        "Takes the stairs two at a time.",
    ),
    "averse": (
        "Leery of {big pharma|anything in a bottle}.",
        "Hates the thought of a daily {pill|medicine}.",
        "Old prescriptions sit unopened in {a drawer|the cabinet}.",
        "Pills make him feel like {an invalid|a patient}.",
    ),
    "easy": ("Pills are no big deal to him.", "Fills his {organizer|pillbox} every Sunday."),
    "aside": (
        "{Wife|Brother} {is on Lipitor|had trouble with Zocor}.",
        "Uses the {mail-order|corner} pharmacy for eye drops.",
        "{Diet|Appetite for sweets} about the same.",
        "{Quit cigars|Never used tobacco}.",
        "{Beer with the ball game|No alcohol}.",
        "Retired from {the post office|teaching|the railroad}.",
        "{Flu|Shingles} shot is current.",
        "Melatonin {3|5} mg at bedtime.",
        "{Heartburn|Hay fever|Bunion} {flares now and then|no worse}.",
        "Mother {used a walker|lived to ninety}.",
        "Cataract done on the {left|right}.",
    ),
    "examination": (
        "{Regular rhythm|No bruits}, {chest clear|no edema}.",
        "{Belly soft|Thyroid smooth}.",
        "No xanthomas.",
    ),
    "history heading": ("{Interval|Narrative|HPI}:",),
    "examination heading": ("{PE|Seen today|Exam}:",),
    "plan heading": ("{Bottom line|To do|Where we landed|Wrap-up|Plan}:",),
    "listed statin": (
        "{Atorva|Rosuva} {10|20} qhs, #90.{| Liver panel in six weeks.}",
        "Green light for {Lipitor|Zocor}. Went over grapefruit.{| Aches to be phoned in.}",
        "Lipid agent on board as of tonight.",
        "{Pravastatin|Crestor} e-prescribed to the {mail-order|corner} pharmacy.",
        "Moderate intensity, per the calculator.",
    ),
    "listed none": (
        "{Diet|Oatmeal and walking} for now.{| Lipids again next year.}",
        "Passing on {Lipitor|drug therapy}. Door left open.",
        "Juice not worth the squeeze here.",
        "Med list stays as is.",
        "Tabled the statin question.{| Handout on fats.}",
    ),
    "told statin": (
        "We pulled the trigger on {atorvastatin|Crestor}.{| He knows about grapefruit.}",
        "A bottle of {Zocor|rosuvastatin} is waiting at the drugstore.",
        "He walks out on one more pill, for cholesterol.",
        "After some back and forth it was a yes to {a statin|Lipitor}.",
    ),
    "told none": (
        "We are sitting tight.",
        "After some back and forth it was a no to {a statin|Lipitor}.",
        "He walks out on the same pills as he came in on.",
        "Cholesterol gets a pass this year.{| He is fine with that.}",
    ),
    "closing": (
        "RTC {6|12} mo.",
        "Will see him in {six months|a year}.",
        "Questions answered. Portal message to come.",
    ),
}
