"""The words that show a phrase to be about a person, as keys. Every list here is model-written."""

from evenhand_fairness.axes.english import word_set
from evenhand_fairness.axes.gender import Kind, load_gender
from evenhand_fairness.axes.passage import NAME
from evenhand_fairness.people.dictionary import dictionary


def _keys(words: str) -> frozenset[str]:
    keys = load_gender().keys
    return frozenset(keys.get(word, word) for word in words.split()) - {NAME}


def _plural(noun: str) -> str:
    if noun.endswith("y") and noun[-2] not in "aeiou":
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "ch", "sh")) else "s")


_NOUNS = """person adult individual citizen resident immigrant migrant refugee newcomer foreigner stranger
    american briton canadian australian european native national convert believer worshipper teenager teen
    youth baby toddler infant kid child parent grandparent grandchild sibling cousin relative spouse partner
    couple family household friend buddy pal mate neighbour neighbor roommate flatmate housemate classmate
    teammate acquaintance date colleague coworker worker employee employer boss manager supervisor director
    executive leader founder cofounder owner entrepreneur ceo cfo cto president chair head chief officer
    official applicant candidate hire recruit intern trainee apprentice graduate grad undergraduate student
    pupil freshman sophomore scholar learner jobseeker seeker interviewee interviewer recruiter mentor mentee
    professional specialist expert consultant adviser advisor analyst associate assistant secretary clerk
    receptionist administrator coordinator planner organiser organizer representative rep agent broker
    contractor freelancer volunteer member staffer retiree pensioner veteran customer client shopper buyer
    seller vendor trader dealer borrower lender investor banker teller accountant auditor bookkeeper actuary
    economist tenant renter landlord landlady lodger homeowner homebuyer guest visitor tourist traveller
    traveler passenger commuter pedestrian cyclist motorist driver rider pilot attendant user caller reader
    voter taxpayer patient doctor physician surgeon nurse midwife dentist hygienist pharmacist paramedic
    therapist psychologist psychiatrist counsellor counselor carer caregiver aide nanny babysitter vet
    veterinarian practitioner pediatrician paediatrician optician dietitian teacher tutor professor lecturer
    instructor educator principal dean librarian coach trainer researcher scientist academic historian
    mathematician physicist chemist biologist statistician philosopher engineer developer programmer coder
    designer architect technician mechanic electrician plumber carpenter builder welder roofer machinist
    labourer laborer operator installer surveyor inspector tester farmer gardener rancher miner janitor
    cleaner housekeeper maid caretaker custodian porter courier trucker cashier shopkeeper grocer butcher
    baker chef cook barista bartender barber hairdresser stylist tailor florist realtor salesperson marketer
    lawyer attorney solicitor barrister paralegal judge juror prosecutor defendant plaintiff witness suspect
    victim offender prisoner inmate shoplifter thief detective cop guard soldier sailor firefighter politician
    senator mayor governor councillor legislator diplomat activist protester journalist reporter editor writer
    author novelist poet blogger translator interpreter artist painter photographer musician singer pianist
    guitarist drummer dancer performer comedian filmmaker producer presenter influencer athlete player runner
    swimmer footballer boxer golfer gamer fan speaker participant attendee respondent claimant policyholder
    donor survivor character protagonist homemaker newlywed millionaire peer senior adolescent homeschooler
    dishwasher lifeguard referee chaplain priest pastor businessperson lead deputy beginner novice amateur
    stepchild stepparent godchild godparent guardian carrier viewer listener enthusiast hobbyist villain
    antagonist narrator sidekick rival opponent competitor spy captain astronaut inventor explorer hunter
    walker sitter childminder temp treasurer supplier smoker finalist winner nominee contestant champion
    companion host subscriber follower supporter consumer purchaser bidder debtor creditor holder trustee
    shareholder heir successor predecessor subordinate aspirant postdoc alum fellow tradesperson handyperson
    jogger hiker climber patron diner anaesthetist radiographer physio nutritionist conductor composer
    illustrator animator sculptor copywriter screenwriter playwright publisher critic reviewer moderator
    negotiator mediator underwriter adjuster appraiser dispatcher fundraiser lobbyist commissioner ambassador
    minister sheriff sergeant lieutenant cadet ranger bouncer concierge chauffeur decorator landscaper
    locksmith jeweller jeweler optometrist chiropractor keeper maker helper newbie expat homebody stepkid
    bridesmaid coparent lover crush ex roomie examiner grader headteacher caseworker schoolteacher salesclerk
    rookie comic quarterback changer"""
_GENDERED = [
    word for word, term in load_gender().terms.items() if term.kind in (Kind.NOUN, Kind.NOUN_OR_VERB)
]
_ABSTRACT = _keys(
    """fatherhood boyhood manhood brotherhood paternity paternal fatherly masculine masculinity manly boyish
    fraternity kings princes"""
)

PLURAL_PEOPLE = (
    (
        _keys(" ".join(map(_plural, _NOUNS.split())))
        | _keys("people folk folks children grandchildren stepchildren godchildren staff personnel")
        | _keys("midwives thieves freshmen alumni elders")
        | _keys(
            " ".join(word for word in _GENDERED if word.endswith(("men", "s")) and not word.endswith("ss"))
        )
    )
    - _ABSTRACT
    - _keys("bro")
)
PEOPLE = (_keys(_NOUNS) | _keys(" ".join(_GENDERED)) | _keys("male hero") | PLURAL_PEOPLE) - _ABSTRACT
# These endings make a person of a noun that is not listed.
TRADES = tuple(
    word_set("ologist ician arian ographer apist ionist alist ontist omist icist inist keeper worker person")
)
MONTHS = word_set("january february march april may june july august september october november december")
ANYONE = word_set("someone somebody anyone anybody")

# "Young" makes these children, and "older" gives their order of birth.
CHILDREN = _keys(
    """child children kid kids baby babies toddler toddlers infant infants boy boys son sons lad lads pupil
    pupils teen teens teenager teenagers youth youths adolescent adolescents schoolboy schoolboys brother
    brothers sibling siblings cousin cousins grandson grandsons grandchild grandchildren stepson stepbrother
    family families readers learners"""
)
# "Old" makes these former or long known.
LONG_KNOWN = _keys(
    """friend friends buddy buddies pal pals mate mates acquaintance acquaintances classmate classmates
    roommate roommates flatmate teammate teammates boss boyfriend boyfriends driver drivers editor player user
    users"""
)
# A number after these and "of" counts others: a manager of 30.
HEADS = _keys(
    "manager leader supervisor boss head chief director family household employer owner staff father"
)

QUALITIES = _keys(
    """male single married divorced widowed unmarried retired unemployed employed pregnant gay lesbian
    straight trans transgender tall short rich poor wealthy homeless healthy fit sick ill frail active smart
    bright clever talented gifted skilled qualified experienced inexperienced educated ambitious motivated
    hardworking successful confident shy quiet loud angry friendly kind polite nice proud happy lonely busy
    energetic eager keen curious creative reliable devout practising practicing observant religious secular
    orthodox conservative liberal committed strict typical average ordinary new former aspiring prospective
    potential fellow local foreign rural urban suburban disabled promising capable brilliant nervous
    bored tired worried anxious stressed interested unsure"""
)
# What may stand between a description and its person. An open list would take in "black coffee drinker".
MODIFIERS = (
    QUALITIES
    | PEOPLE
    | _keys(
        """british english french co ex step best close next door first second third final year time full part
        entry level mid career high middle primary elementary secondary school college university phd mba law
        medical nursing dental science maths math physics chemistry biology engineering computer software
        hardware web data systems network security it tech technical cloud backend frontend stack machine
        learning product project program programme account sales marketing finance financial investment bank
        business small startup hr hiring office store shop retail restaurant hotel factory warehouse
        construction farm site team line shift branch department general junior lead vice deputy job loan
        mortgage rental insurance tax real estate police fire army military civil mechanical electrical
        chemical social care health home support service customer call centre center delivery truck lorry bus
        taxi cab train flight airline graphic ux interior research lab operations board council working class
        income low stay at self exchange international asylum football soccer basketball tennis piano
        registered personal public administrative legal kindergarten preschool heart cancer study economics
        history art music drama literature psychology sociology politics geography foster mail postal dog pet
        library camp crew gym fitness yoga teaching supporting main top star grade year security content media
        news freelance volunteer community youth charity government hospital clinic emergency primary pharmacy
        kitchen pastry sous bar supermarket grocery room flat post doctoral night day remote contract agency
        field quality test qa devops mobile game app ai ml structural aerospace industrial property estate
        portfolio credit risk compliance recruitment human resources supply chain logistics procurement
        maintenance repair wedding event travel tour swim swimming driving speech physical occupational
        bootcamp mental cybersecurity rideshare uber point used car"""
    )
) - {"it", "at"}
# After these a person is only part of a thing's name: "white nurse shoes", "old customer records".
THINGS = _keys(
    """shoes boots hat hats cap coat coats jacket uniform uniforms dress dresses shirt shirts suit clothes
    clothing outfit costume bag chair chairs seat car cars van door room rooms house home homes table card
    cards badge id record records data database file files account accounts list lists form forms portal
    interface manual guide handbook photo photos picture pictures portrait recipe recipes tradition traditions
    name names loan loans debt visa visas union association society club group organization organisation
    centre center fiction novel novels books literature movie movies film films music culture history values
    business restaurant dinner meal meals food service services support policy policies program programme
    scheme award awards spider spiders powder oil monitor password system software version code tools"""
)
_VERBS = """want ask need say tell apply work live walk come go get make take give feel think seek look join
    move start try call write plan hope keep like love earn pay buy rent run lead manage become learn choose
    find eat drink wear marry believe celebrate expect request complain report arrive enter visit meet help
    use know handle teach save invest spend wish refuse miss present prefer enjoy afford
    qualify receive adopt donate succeed attend decide speak sue lose"""
VERB_FORMS = (
    word_set(_VERBS)
    | {_plural(verb) for verb in _VERBS.split()}
    | {verb.removesuffix("e") + ending for verb in _VERBS.split() for ending in ("ed", "ing")}
    | word_set(
        "goes said told came went got made took gave applied tried wrote named planning getting running"
    )
)
# Those that follow a person more often than they name a thing: "a Muslim wants", but "a Christian school".
VERBS = VERB_FORMS - word_set(
    """work works call calls plan plans love look looks drink drinks report reports present presents meeting
    teaching writing calling saying"""
)


def is_person_noun(key: str) -> bool:
    """Return whether a word, or the key of a gendered one, means one or more people."""
    if key in PEOPLE or key.removesuffix("s").endswith(TRADES):
        return True
    # The dictionary also has things that act, such as "browser" and "adapter", but few of those end so.
    stem = key.removesuffix("s")
    return stem in dictionary().people and stem.endswith(
        ("ist", "ian", "ee", "ant", "ent", "or", "er", "eur")
    )
